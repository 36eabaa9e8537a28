"""OpenAI's API in front of a Triton model: `tritonlab openai`."""

COURSE_TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"
KEY_VARIABLE = "TRITONLAB_OPENAI_KEY"
