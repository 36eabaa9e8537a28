"""What FasterTransformer and TensorRT-LLM need of their files. The doctor asks these too."""
