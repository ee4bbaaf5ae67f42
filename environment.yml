# The conda-forge route. A test checks that this list and pyproject.toml agree.
name: unigo
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pip
  - make
  # The package
  - joblib>=1.4
  - matplotlib-base>=3.10
  - networkx>=3.4
  - numba>=0.61,<0.69
  - numpy>=2.0
  - openpyxl>=3.1.5
  - optuna>=4.4
  - pandas>=3.0
  - pooch>=1.8
  - pot>=0.9.5
  - psutil>=5.9
  - pyarrow>=17
  - pyreadstat>=1.3
  - python-louvain>=0.16
  - pytorch>=2.13
  - pytorch_geometric>=2.6
  - rdata>=1.0
  - safetensors>=0.5
  - scipy>=1.15
  - torchdiffeq>=0.2.2
  - tqdm>=4.66
  # The notebooks
  - ipykernel>=6.29
  - ipywidgets>=8.1
  - jupyterlab>=4.2
  - papermill>=2.6
  - pyyaml>=6
  # The checks
  - hypothesis>=6.100
  - mypy>=1.10
  - pytest>=8.2
  - pytest-xdist>=3.6
  - ruff>=0.8
  - types-pyyaml>=6
  - pip:
      - --editable .
