PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
INSTALL := "$(BIN)/python" -m pip install --quiet --constraint requirements.lock
ALL_EXTRAS := notebooks,dev,text,cluster,peers,book,browser
# Papermill's own traceback would bury a notebook's message.
PAPERMILL := "$(BIN)/python" -c \
	'import sys, papermill.cli; sys.tracebacklimit = 0; papermill.cli.papermill()' \
	--no-request-save-on-cell-execute
# The kernel named python3 must be this environment's, and not one that the user installed.
export JUPYTER_PREFER_ENV_PATH := 1

.PHONY: run lab test lint check-wheel html figures weights benchmarks lock FORCE

$(VENV)/pyvenv.cfg:
	$(PYTHON) -m venv "$(VENV)"

$(VENV)/.notebooks: pyproject.toml requirements.lock | $(VENV)/pyvenv.cfg
	$(INSTALL) --editable ".[notebooks]"
	@touch $@

$(VENV)/.everything: pyproject.toml requirements.lock | $(VENV)/pyvenv.cfg
	$(INSTALL) --editable ".[$(ALL_EXTRAS)]"
	@touch $@ $(VENV)/.notebooks

# make run [DATASET=delhi | EDGES=edges.csv OPINIONS=posts.csv] [PARAMS=settings.yml]
run: $(VENV)/.notebooks
	@mkdir -p runs/00_forecast
	@out=$$(mktemp -d "runs/00_forecast/$$(date +%Y%m%d-%H%M%S)-XXXX") && \
	trap 'test -e "$$out/run.json" || { rm -r "$$out"; rmdir -p runs/00_forecast 2>/dev/null; }' EXIT && \
	$(PAPERMILL) notebooks/00_forecast.ipynb "$$out/00_forecast.ipynb" -r output "$$out" \
		$${PARAMS:+-f "$$PARAMS"} $${DATASET:+-r dataset "$$DATASET"} \
		$${EDGES:+-r edges "$$EDGES"} $${OPINIONS:+-r opinions "$$OPINIONS"} && \
	echo && cat "$$out/conclusions.txt" && echo && \
	echo "The forecast (forecast.csv), the figures and the executed notebook are in $$out"

# make lab [OPTIONS="--port 8890"]
lab: $(VENV)/.everything
	exec "$(BIN)/jupyter" lab --LabApp.default_url=/lab/tree/notebooks/00_forecast.ipynb $(OPTIONS)

# Two processes of one thread each do not fight over two cores.
test: $(VENV)/.everything
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 "$(BIN)/pytest" --numprocesses 2 --dist loadgroup

lint: $(VENV)/.everything
	"$(BIN)/ruff" check
	"$(BIN)/ruff" format --check
	"$(BIN)/mypy"

# Installs the wheel in a new environment outside the checkout, and forecasts and fits from it.
check-wheel: $(VENV)/.notebooks
	@scratch=$$(mktemp -d) && trap 'rm -rf "$$scratch"' EXIT && \
	"$(BIN)/python" -m pip wheel --quiet --no-deps --wheel-dir "$$scratch" . && rm -rf build && \
	$(PYTHON) -m venv "$$scratch/venv" && \
	"$$scratch/venv/bin/pip" install --quiet --constraint requirements.lock "$$scratch"/*.whl && \
	(cd "$$scratch" && venv/bin/python -c \
		'import unigo; demo = unigo.load("demo"); print(unigo.forecast(demo), unigo.fit(demo))')

# The book: make html [PARAMS=params/quick.yml] [EXECUTED="00_forecast 07_opinion_dynamics"]
EXECUTED ?= $(basename $(notdir $(wildcard notebooks/*.ipynb)))
MATHJAX := $(VENV)/mathjax-3.2.2.tgz
html: $(EXECUTED:%=runs/book/executed/%.ipynb) $(MATHJAX)
	rm -rf runs/book/source runs/book/site runs/html && mkdir -p runs/book/source
	cp -RL book/* docs figures notebooks params *.md LICENSE CITATION.cff runs/book/source
	cp $(filter %.ipynb,$^) runs/book/source/notebooks
	tar -xzf "$(MATHJAX)" -C runs/book/source/static package/es5/tex-svg-full.js package/LICENSE
	mv runs/book/source/static/package runs/book/source/static/mathjax
	"$(BIN)/sphinx-build" --quiet --doctree-dir runs/book/source/.doctrees runs/book/source runs/book/site
	@# Where the notebooks' links to their results lead.
	mkdir -p runs/book/site/runs/book && cp -R $(EXECUTED:%=runs/book/%) runs/book/site/runs/book
	mv runs/book/site runs/html
	@echo "The book is runs/html/index.html"

runs/book/executed/%.ipynb: notebooks/%.ipynb runs/book/settings $(VENV)/.everything \
		$(wildcard unigo/*.py unigo/*/*.py unigo/weights/* figures/*/*.csv)
	@rm -rf $@ runs/book/$* && mkdir -p $(@D)
	$(PAPERMILL) $< $@.part.ipynb --cwd notebooks -r output runs/book/$* $${PARAMS:+-f "$$PARAMS"}
	@mv $@.part.ipynb $@

# Touched only when PARAMS differs from the last build's.
runs/book/settings: FORCE
	@mkdir -p $(@D) && cat "$${PARAMS:-/dev/null}" > $@.new
	@cmp -s $@.new $@ && rm $@.new || mv $@.new $@

$(MATHJAX):
	@command -v npm >/dev/null || { echo "The book's formulas need npm, to fetch MathJax."; exit 1; }
	npm pack --silent --pack-destination "$(@D)" mathjax@3.2.2

# The published results. Each part is a target of its own, as in `make figures-03_pretraining`.
# A part is a notebook's name, perhaps with a dot and the name of further settings in params/.
# Finished jobs are kept under runs/, so a part that was stopped carries on.
PRESET ?= params/full.yml
PARTS := 00_forecast.un-votes 01_synthesis 02_rule_fits \
	03_pretraining 03_pretraining.long 03b_gated_network 03c_posts_network \
	03d_influence_network 04_real_data.delhi 04_real_data.us-election 04_real_data.un-votes \
	04b_paper_protocol.delhi 04b_paper_protocol.us-election \
	05_ablations 05b_pretraining_on_panels 06_posts_to_opinions 06b_labeller_accuracy \
	09b_influence_checks 09c_planning_a_study 10_benchmark
figures: $(PARTS:%=figures-%)

# The benchmark's peers. statsforecast has an environment of its own, since it needs an older pandas.
execute-10_benchmark: .venv-ets/.installed $(VENV)/.benchmark

.venv-ets/.installed:
	$(PYTHON) -m venv .venv-ets
	.venv-ets/bin/python -m pip install --quiet statsforecast==2.1.1
	@touch $@

$(VENV)/.benchmark: $(VENV)/.everything
	$(INSTALL) --editable ".[benchmark]"
	@touch $@

# Runs a part, and leaves its results and the executed notebook in runs/figures/.
execute-%: $(VENV)/.everything
	rm -rf runs/figures/$* && mkdir -p runs/figures/$*
	$(PAPERMILL) notebooks/$(basename $*).ipynb runs/figures/$*/executed.ipynb -f $(PRESET) \
		$(patsubst .%,-f params/%.yml,$(suffix $*)) -r output runs/figures/$*

figures-%: execute-%
	rm -rf figures/$* && mkdir -p figures/$*
	@# What shows single users' real posts stays out of the repository.
	find runs/figures/$* -maxdepth 1 -type f ! -name '*.ipynb' ! -name 'forecast.csv' \
		! -name 'probabilities.csv' ! -name 'posts.*' ! -name 'users.*' ! -name 'network.*' -exec cp {} figures/$* \;

# Makes the weights that ship in the package again.
TRAININGS := 03_pretraining.long 03b_gated_network 03c_posts_network 03d_influence_network \
	06b_labeller_accuracy
weights: $(TRAININGS:%=execute-%)
	cp $(TRAININGS:%=runs/figures/%/weights/*.safetensors) unigo/weights/

benchmarks: $(VENV)/.everything
	"$(BIN)/python" benchmarks/simulation.py
	"$(BIN)/python" benchmarks/everything.py

# Pins what a fresh installation takes today, with torch held at its tested release. Later releases of
# soupsieve refuse Debian 12's Python, 3.11.2.
lock:
	@scratch=$$(mktemp -d) && trap 'rm -rf "$$scratch"' EXIT && $(PYTHON) -m venv "$$scratch" && \
	"$$scratch/bin/pip" install --quiet torch==2.13.0 soupsieve==2.10 --editable ".[$(ALL_EXTRAS),benchmark]" && \
	{ echo "# Made by 'make lock'. Constraints for pip: pyproject.toml says what is installed."; \
	"$$scratch/bin/pip" freeze --exclude-editable | sed 's/+.*//'; } > requirements.lock
