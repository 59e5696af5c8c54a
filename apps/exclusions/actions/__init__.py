"""Every write to exclusions and blocks."""

from apps.exclusions.actions.blocks import (
    block_job,
    block_scope,
    get_block_permission,
    lift_block,
    pause_class,
)
from apps.exclusions.actions.exclusions import create_policy, reject_policy, revoke_policy
from apps.exclusions.actions.extensions import exclude_with_www, extend_policy
from apps.exclusions.actions.policies import end_policy, finish_propagation, publish_policy
from apps.exclusions.actions.replacements import replace_policy

__all__ = [
    "block_job",
    "block_scope",
    "create_policy",
    "end_policy",
    "exclude_with_www",
    "extend_policy",
    "finish_propagation",
    "get_block_permission",
    "lift_block",
    "pause_class",
    "publish_policy",
    "reject_policy",
    "replace_policy",
    "revoke_policy",
]
