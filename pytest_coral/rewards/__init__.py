"""Reward functions for reinforcement learning."""

from pytest_coral.rewards.reward import Reward
from pytest_coral.rewards.scorer import RewardError
from pytest_coral.rewards.verl import compute_score

__all__ = ["Reward", "RewardError", "compute_score"]
