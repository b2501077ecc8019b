"""A released import path."""

from pytest_coral.formats.packs.world import World as World
