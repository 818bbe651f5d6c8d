import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from greycard import Camera, FileError
from greycard.files.ground_truth import read_ground_truth
from greycard.files.tables.responses import read_responses
from greycard.spectral import builtin

BACKWARDS = ["B,G,R", "illum_b,illum_g,illum_r", "QE Blue (%),QE Green (%),QE Red (%)", "meanB,meanG,meanR"]
BACKWARDS += ["Blau,Grün,Rot", "Mean (B),Mean (G),Mean (R)", "ch3,ch2,ch1"]
OTHERS = ["x,y,Y", "X,Y,Z", "L,a,b", "cyan,magenta,yellow", "r_gain,g_gain,b_gain", "R/G,G,B/G", "cct,tint,exposure"]


@pytest.fixture(params=["responses", "truth", "sensitivities"])
def read(request, tmp_path):
    """Save the numbers 3, 2, 1 under a header, and return what one of the readers takes for R, G and B."""
    path, curves = tmp_path / "table.csv", builtin.sensor("smith-pokorny")

    def reader(header):
        if request.param == "sensitivities":
            columns = np.column_stack([curves.wavelengths_nm, (curves.values.T * [1, 2, 3])[:, ::-1]])
            np.savetxt(path, columns, delimiter=",", header=f"nm,{header}", encoding="utf-8")
            return Camera.load(path).sensitivities[:, 1:].max(axis=0) / curves.values.max(axis=1)
        path.write_text(f"name,{header}\na.png,3,2,1\n", encoding="utf-8")
        if request.param == "truth":
            return read_ground_truth(path, [tmp_path / "a.png"])[tmp_path / "a.png"]
        return read_responses(path, 3, ("red", "green", "blue"))[0][0]

    return reader


@pytest.mark.parametrize("header", BACKWARDS)
def test_channels_are_taken_by_name(read, header):
    assert_allclose(read(header), [1, 2, 3])


@pytest.mark.parametrize("header", OTHERS)
def test_other_quantities_are_refused_by_name(read, header):
    with pytest.raises(FileError, match=f"table.csv: .*{header.split(',')[0]}"):
        read(header)


def test_chromaticities_and_spreads_beside_the_channels_are_passed_over(tmp_path):
    (path := tmp_path / "table.csv").write_text("patch,x,y,Z,Y,X,sd X\na,0.3,0.4,3,2,1,9\n")
    assert_array_equal(read_responses(path, 3, ("X", "Y", "Z"))[0], [[1, 2, 3]])


def test_unnamed_curves_that_run_from_blue_to_red_are_refused(tmp_path):
    cones = builtin.sensor("smith-pokorny")
    np.savetxt(tmp_path / "camera.csv", np.column_stack([cones.wavelengths_nm, cones.values[::-1].T]))
    with pytest.raises(FileError, match="name the columns"):
        Camera.load(tmp_path / "camera.csv")
