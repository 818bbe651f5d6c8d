"""Make pan.mp4, one second of a pan over warm.jpg: python examples/pan.py"""

from pathlib import Path

import av
import cv2

here = Path(__file__).parent
picture = cv2.resize(cv2.imread(str(here / "warm.jpg")), (320, 320), interpolation=cv2.INTER_AREA)
with av.open(here / "pan.mp4", "w") as output:
    stream = output.add_stream("libx264", 25, {"crf": "26"}, width=256, height=192)
    for left in range(0, 50, 2):
        frame = av.VideoFrame.from_ndarray(picture[:192, left : left + 256].copy(), format="bgr24")
        output.mux(stream.encode(frame))
    output.mux(stream.encode())
