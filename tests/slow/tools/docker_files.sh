micromamba create --yes --quiet --prefix "$1" --channel conda-forge actionlint docker-compose jq
