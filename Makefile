BIN := .venv/bin

.PHONY: stubs
stubs:
	$(BIN)/python scripts/stubs.py
