# The tasks are in tasks.py, which also works without make.
PYTHON ?= python3
TASKS = example test quick pretrained check clean

.PHONY: $(TASKS)
$(TASKS):
	@$(PYTHON) tasks.py $@
