"""The tests that run only with `--slow`, so that CI takes under ten minutes on two cores.

The verdict cases and the worker's known leaks of reuse do not belong here.
"""

SLOW = (
    "tests/batch/test_cluster.py",
    "tests/clients/test_real_clients.py",
    "tests/engine/test_fallback.py",
    "tests/engine/test_snapshots.py",
    "tests/engine/test_startup_records.py",
    "tests/loop/test_clients.py",
    "tests/project/test_mathlib.py",
    "tests/sdk/test_dojo.py",
    "tests/tools/",
    "::test_a_base_whose_build_was_killed_is_built_again",
    "::test_a_failure_that_lasts_stops_the_run",
    "::test_a_killed_server_takes_lean_with_it_and_the_sessions_go_on",
    "::test_a_part_that_does_not_compile_costs_its_feature_and_those_built_on_it",
    "::test_a_plan_works_on_the_fallback_engine",
    "::test_named_tokens_share_the_library_and_nothing_else",
    "::test_narrow_counterexamples_and_those_of_imported_types",
    "::test_random_edits_to_a_library_file",
    "::test_replacing_a_damaged_proof_changes_no_other_byte",
    "::test_the_demo_runs_from_the_wheel_and_leaves_nothing",
    "::test_the_life_of_a_background_process",
    "::test_the_sorries_that_a_problem_comes_with_are_lifted",
)
