"""One Triton for many people: its variants of each model, its guard, and turns at load tests."""
