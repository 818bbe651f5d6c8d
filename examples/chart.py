"""Make camera.csv and chart.csv: a made-up camera, and its responses to a ColorChecker under the lamp LED-B3."""

from pathlib import Path

import numpy as np

from greycard import Spectra
from greycard.spectral import builtin
from greycard.spectral.rendering import render

grid_nm = np.arange(400, 701, 10)
peaks_nm, widths_nm, heights = np.array([[605, 535, 460], [30, 40, 30], [0.65, 1, 0.85]])[..., None]
camera = Spectra(grid_nm, np.round(heights * np.exp(-0.5 * ((grid_nm - peaks_nm) / widths_nm) ** 2), 4))
chart = builtin.surfaces("colorchecker")
responses = render(builtin.light("LED-B3"), chart, camera)
responses = np.random.default_rng(0).normal(responses, 0.01 * responses.mean(axis=0)) * 12000 / responses.max()

rows = [f"{nm},{r:g},{g:g},{b:g}\n" for nm, r, g, b in zip(grid_nm, *camera.values, strict=True)]
Path(__file__).with_name("camera.csv").write_text("wavelength_nm,R,G,B\n" + "".join(rows))
rows = [f"{name},{r:.0f},{g:.0f},{b:.0f}\n" for name, (r, g, b) in zip(chart.names, responses, strict=True)]
Path(__file__).with_name("chart.csv").write_text("patch,R,G,B\n" + "".join(rows))
