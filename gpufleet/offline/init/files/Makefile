.PHONY: setup
setup: .venv/bin/python
	.venv/bin/pip install -r requirements.txt

.venv/bin/python:
	python3 -m venv .venv
