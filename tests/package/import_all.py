"""Imports every module with only batchsim's own dependencies installed. boto3's would hide one that is missing."""

import pkgutil
from importlib import import_module

import batchsim

# The modules that serve these are loaded only in a program that has them.
USERS_OWN = {"aiobotocore", "botocore", "moto", "oci", "pytest", "_pytest"}

for module in pkgutil.walk_packages(batchsim.__path__, "batchsim."):
    if not module.name.endswith(("__main__", "sitecustomize")):
        try:
            import_module(module.name)
        except ModuleNotFoundError as error:
            if error.name not in USERS_OWN:
                raise
