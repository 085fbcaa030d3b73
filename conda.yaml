name: marsrh
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pip:
      - celerite2>=0.3.2
      - filelock>=3.13
      - jinja2>=3.1
      - matplotlib>=3.9
      - mlflow>=3.19
      - netCDF4>=1.7.2
      - numpy>=2.0,<2.6
      - openpyxl>=3.1
      - optuna>=4.5
      - pandas>=2.2.2
      - pyarrow>=17
      - pyyaml>=6.0.1
      - requests>=2.32
      - scikit-learn>=1.6
      - scipy>=1.13
      - sqlalchemy>=2.0
      - tenacity>=8.2
      - tensorflow>=2.20
      - threadpoolctl>=3.5
      - tqdm>=4.66
      - xgboost>=3.0
