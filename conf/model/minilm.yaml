# all-MiniLM-L6-v2, a trained 6-layer encoder. Downloads 90 MB from huggingface.co.
hub: Xenova/all-MiniLM-L6-v2
file: onnx/model.onnx
