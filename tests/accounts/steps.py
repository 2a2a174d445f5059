import re

from django.test import Client

from tests.conftest import PASSWORD

NEW_PASSWORD = " 新的 staple 42 "


def log_in(username="owner", password=PASSWORD, client=None, path="/login", **request):
    return (client or Client()).post(path, {"login": username, "password": password}, **request)


def is_in(response):
    return "_auth_user_id" in response.client.session


def link_in(text):
    return re.search(r"http://\S+/password/set#[\w-]+", text)[0]


def use(link, password=NEW_PASSWORD):
    return Client().post("/password/set", {"link": link, "new_password1": password, "new_password2": password})
