import pytest


@pytest.fixture(params=["cpu", "emulated", "cuda"])
def device(request):
    return request.getfixturevalue("cuda") if request.param == "cuda" else request.param


@pytest.fixture(params=["emulated", "cuda"])
def gpu(request):
    return request.getfixturevalue("cuda") if request.param == "cuda" else request.param
