"""Times OpenCV's LapSRN on each path read from standard input.

It runs in an environment of its own, because `dnn_superres` needs opencv-contrib-python-headless<5.
"""

import sys
import time

import cv2

if __name__ == "__main__":
    network = cv2.dnn_superres.DnnSuperResImpl_create()
    network.readModel(sys.argv[1])
    network.setModel("lapsrn", 8)
    for line in sys.stdin:
        image = cv2.imread(line.strip())
        started = time.perf_counter()
        network.upsample(image)
        print(time.perf_counter() - started, flush=True)
