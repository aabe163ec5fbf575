"""The contract tests that the fallback is known not to meet: a part of each one's id, and why."""

_DETAIL = "the protocol does not give this detail"
_WHOLE = "every call waits for the whole text"
_WORDING = "Lake's header parser words it differently"

LACKS = {
    "test_a_time_out_names_the_tactic_and_keeps_earlier_errors": _DETAIL,
    "test_a_runaway_is_stopped[tactic]": _DETAIL,
    "test_a_name_or_a_position": _DETAIL,
    "test_source_axioms_and_references": _DETAIL,
    "test_a_sorry_in_an_imported_lemma_counts": _DETAIL,
    "test_own_names_without_the_generated_ones": _DETAIL,
    "test_text_is_literal_and_comes_with_its_declaration": _DETAIL,
    "test_text_in_the_toolchain": _DETAIL,
    "test_inside_conv_the_goal_is_that_of_conv": _DETAIL,
    "test_a_column_can_pick_the_tactic_after_a_combinator": _DETAIL,
    "test_errors_that_were_there_are_mentioned": _DETAIL,
    "test_nor_has_any_other_line_that_lean_passes_over": _DETAIL,
    "pasted[def d : Nat := sorry * 3": _DETAIL,
    "test_a_failing_step_has_its_goal_once_and_a_state": _DETAIL,
    "test_a_syntax_error_says_what_the_parser_passed_over": _DETAIL,
    "test_a_snippet_counts_its_own_lines": _DETAIL,
    "test_a_fix_is_an_edit_and_a_bug_costs_only_the_fix": _DETAIL,
    "deleted_whole[open Nat in": _DETAIL,
    "deleted_whole[attribute": _DETAIL,
    "its_neighbours[mutual": _DETAIL,
    "test_context.py": _DETAIL,
    "test_lean_fix.py": _DETAIL,
    "test_lean_fix_tidy.py": _DETAIL,
    "test_lean_refactor.py": _DETAIL,
    "test_the_assembled_file_loses_our_aliases": _DETAIL,
    "test_lean_plan_lift.py": _DETAIL,
    "test_a_later_endless_proof_does_not_hold_it_up": _WHOLE,
    "test_a_broken_or_endless_file_is_named_and_the_rest_is_searched": _WHOLE,
    "nothing_else_is[theorem t : 0 < 1 -:= by\\n  repeat sleep 20]": _WHOLE,
    "fails_with_the_cause[import-": _WORDING,
    "fails_with_the_cause[public import": _WORDING,
    "test_profile_puts_the_slowest_first": "no profiles",
    "test_from_statement_to_accepted": "the reply says that there are no statement checks",
}
