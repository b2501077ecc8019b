"""A released import path."""

from pytest_coral.formats.packs.load import open_pack as open_pack
