"""How large a workflow may be. docs/workflow-file.md states these."""

MIB = 1024 * 1024

WORKFLOW_BYTES = 2 * MIB
NESTING = 20
# These three are counted after `defaults` and `for_each` are expanded.
TASKS = 10_000
DEPENDENCIES = 200_000
PLAN_BYTES = 3 * MIB
PARAMS = 1_000
PARAMS_BYTES = 256 * 1024
NAME_LENGTH = 128
EXPRESSION_LENGTH = 2_000
RETRIES = 1_000
WEBHOOKS = 20
DURATION_MS = 3_660 * 86_400_000
FOLDER_BYTES = 32 * MIB
FOLDER_UNPACKED_BYTES = 256 * MIB
FOLDER_FILES = 10_000
