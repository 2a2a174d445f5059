"""Fills in the admin's forms as a browser does: what a page holds is sent back, with the test's changes."""

from dataclasses import dataclass
from html.parser import HTMLParser

from django.test import Client
from django.urls import reverse

SECRET = "hush4f1c9b7e"


def url_of(target, view=None):
    """The add page of a model, or the change page of an object."""
    is_model = isinstance(target, type)
    name = f"admin:{target._meta.app_label}_{target._meta.model_name}_{view or ('add' if is_model else 'change')}"
    return reverse(name, args=[] if is_model else [target.pk])


class Inputs(HTMLParser):
    def __init__(self, response):
        super().__init__()
        self.values, self.unticked = {}, {}
        self._select = self._textarea = self._multiple = None
        self.feed(response.text)

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        name = attrs.get("name")
        if tag == "input" and attrs["type"] == "checkbox":
            (self.values if "checked" in attrs else self.unticked)[name] = attrs.get("value", "on")
        elif tag == "input" and name and attrs["type"] != "submit":
            self.values[name] = attrs.get("value", "")
        elif tag == "textarea":
            self._textarea, self.values[name] = name, ""
        elif tag == "select":
            self._select, self._multiple, self.values[name] = name, "multiple" in attrs, []
        elif tag == "option" and self._multiple:
            self.values[self._select] += [attrs["value"]] if "selected" in attrs else []
        elif tag == "option" and self._select and ("selected" in attrs or not self.values[self._select]):
            self.values[self._select] = [attrs["value"]]

    def handle_data(self, data):
        if self._textarea:
            self.values[self._textarea] += data.replace("\n", "\r\n")

    def handle_endtag(self, tag):
        self._textarea = None


@dataclass
class Browser:
    client: Client
    user: object

    def open(self, target, view=None):
        return self.client.get(url_of(target, view))

    def submit(self, page, **changes):
        """A change to None leaves that field out, as for a box that is not ticked."""
        values = {name: value for name, value in (Inputs(page).values | changes).items() if value is not None}
        return self.client.post(address_of(page), values, follow=True)

    def navigate(self, target):
        """With the header by which the admin knows a real browser, which has a Back button."""
        return self.client.get(url_of(target), headers={"Accept": "text/html"}, follow=True)

    def go_back(self, page, **headers):
        """The page is fetched again. What was typed is for the test to put back."""
        return self.client.get(address_of(page), headers={"Accept": "text/html"} | headers, follow=True)

    def save(self, target, /, **changes):
        return self.submit(self.open(target), **changes)


def address_of(page):
    return page.wsgi_request.get_full_path()


def saved(response):
    return bool(response.redirect_chain)


def fresh(obj):
    return type(obj).objects.get(pk=obj.pk)
