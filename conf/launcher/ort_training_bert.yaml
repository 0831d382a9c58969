# ONNX Runtime's own BERT trainer, onnxruntime_training_bert, on one GPU or several.
_target_: runner.launchers.ort_training_bert.OrtTrainingBert
