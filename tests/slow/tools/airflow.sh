# Airflow with both providers, and beside them moto and this checkout: one resolution, so a conflict fails here.
uv venv --quiet --python python "$1"
uv pip install --quiet --compile-bytecode --python "$1/bin/python" --editable . 'moto[server]' \
    'apache-airflow==3.4.1' 'apache-airflow-providers-amazon[aiobotocore]==9.39.0' 'apache-airflow-providers-google==22.8.0'
