from django import template

from conversations.triggers.rhythms import in_words, in_zone_of

register = template.Library()
register.filter(in_words)
register.filter(in_zone_of)
