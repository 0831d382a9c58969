# OpenVINO, for launcher=openvino.
packages: [openvino, numpy]
