# gcloud and grpcurl, from conda-forge.
micromamba create --yes --quiet --prefix "$1" --override-channels --channel conda-forge google-cloud-sdk grpcurl
