PYTHON ?= python3
BIN := .venv/bin
LOWEST := .venv/lowest

.PHONY: demo test test-lowest lint bench

demo: .venv/.demo
	$(BIN)/softsensor demo

# Many tests wait for servers, so one more runs than there are cores.
test: .venv/.demo .venv/.opcua .venv/.test
	$(BIN)/pytest -n $$(($$(getconf _NPROCESSORS_ONLN) + 1)) --dist worksteal

# The lowest declared version of each dependency, on a few tests that between them use all.
test-lowest: .venv/.lowest
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip install --quiet --python $(LOWEST) --resolution lowest-direct -e '.[demo,opcua]'
	$(BIN)/uv pip install --quiet --python $(LOWEST) -r pyproject.toml --extra test
	$(LOWEST)/bin/pytest -q tests/config/test_loading.py tests/files/test_formats.py \
		tests/files/test_measurements.py tests/wire/test_formats.py tests/wire/test_sparkplug.py \
		tests/views/test_http.py tests/views/test_metrics.py \
		tests/accuracy/test_estimators.py::test_the_examples_in_the_docstrings_hold \
		tests/daemon/test_demo.py::test_on_a_terminal_it_draws_a_chart_until_ctrl_c \
		tests/outputs/test_opcua.py::test_a_client_on_loopback_follows_an_estimate_through_its_life \
		tests/views/test_report.py::test_a_good_sensor_is_shown_to_beat_its_rivals

lint: .venv/.demo .venv/.opcua .venv/.lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.bench
	$(BIN)/python -m benchmarks.speed

$(BIN)/python:
	$(PYTHON) -m venv .venv

# One stamp file per extra of pyproject.toml.
.venv/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@
