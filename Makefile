PYTHON ?= python3

.PHONY: example trace-models test check clean

# The product alone: no torch.
.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet --editable .
	touch $@

.venv-dev/installed: pyproject.toml
	$(PYTHON) -m venv .venv-dev
	.venv-dev/bin/python -m pip install --quiet --editable '.[dev]'
	touch $@

example: .venv/installed
	.venv/bin/cvelens map examples/advisories.jsonl

# What the trace engine's tests need; without it they skip.
trace-models: .venv-dev/installed
	.venv-dev/bin/python -c "from transformers import AutoModel as M, AutoTokenizer as T; \
		[part.from_pretrained('sentence-transformers/all-MiniLM-L6-v2') for part in (M, T)]"
ifneq ($(shell command -v micromamba),)
	micromamba create --yes --quiet --prefix $(CURDIR)/.venv-spacy --channel conda-forge --no-deps \
		spacy-model-en_core_web_sm
	cp -R .venv-spacy/en_core_web_sm* .venv-dev/lib/python*/site-packages/
else
	.venv-dev/bin/python -m spacy download en_core_web_sm
endif

test: .venv-dev/installed
	.venv-dev/bin/python -m pytest

check: .venv-dev/installed
	.venv-dev/bin/ruff check .
	.venv-dev/bin/ruff format --check .
	.venv-dev/bin/mypy
	.venv-dev/bin/lint-imports

clean:
	rm -rf .venv .venv-dev .venv-spacy build dist
