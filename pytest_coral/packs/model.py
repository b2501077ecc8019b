"""A released import path."""

from pytest_coral.formats.packs.model import Call as Call
