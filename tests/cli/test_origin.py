import pytest

from demur.cli.origin import find_remote
from demur.errors import BadInput


@pytest.mark.parametrize(
    ("address", "server"),
    [
        ("acme/shop", "https://github.com"),
        ("https://GitHub.com/acme/shop/", "https://github.com"),
        ("https://me:secret@github.com/acme/shop.git", "https://github.com"),
        ("git@github.com:acme/shop.git", "https://github.com"),
        ("ssh://git@ssh.github.com:443/acme/shop.git", "https://github.com"),
        ("git@github-work:acme/shop.git", "https://github.com"),
        ("ssh://git@github.com-work/acme/shop", "https://github.com"),
        ("git@github.example.com:acme/shop", "https://github.example.com"),
        ("git@git.example.com:acme/shop", "https://git.example.com"),
    ],
)
def test_each_form_of_address_names_the_repository_and_its_server(address, server):
    assert find_remote(address) == ("acme/shop", server)


@pytest.mark.parametrize("address", ["", "acme", "acme/..", "../shop", "a/b/c", "a/b?c"])
def test_anything_else_is_refused(address):
    with pytest.raises(BadInput, match="OWNER/NAME"):
        find_remote(address)
