- row: A check that is missing is no pass
  test: tests/stack/test_false_done.py::test_a_set_up_fault_is_raised_before_any_agent_is_paid[missing]
  file: orchestration/checks/command.py
  remove: result = Result.MISSING
  instead: result = Result.PASSED
- row: A runner that ran no test is no pass
  test: tests/stack/test_false_done.py::test_a_set_up_fault_is_raised_before_any_agent_is_paid[pytest-empty]
  file: orchestration/checks/runners.py
  remove: return bool(seen) and not any(seen)
  instead: return False
- row: An empty change is no pass
  test: tests/stack/test_false_done.py::test_a_task_that_needs_no_change_takes_a_person_and_both_reviewers
  file: orchestration/phases/integrate.py
  remove: 'if not changes and not task.may_be_empty:'
  instead: 'if False:'
- row: A project without tests is asked about
  test: tests/stack/test_false_done.py::test_a_project_without_tests_is_one_question_and_then_unverified
  file: orchestration/checks/prove.py
  remove: CheckRun(name="test", result=Result.NO_TESTS)
  instead: CheckRun(name="test", result=Result.PASSED)
- row: On a red base, new failures block
  test: tests/stack/test_false_done.py::test_old_failures_are_listed_and_only_new_ones_block
  file: orchestration/checks/command.py
  remove: set(failures) <= set(excused)
  instead: 'True'
- row: A verdict that is cut off approves nothing
  test: tests/unit/test_verdicts.py::test_a_verdict_cut_off_anywhere_is_unreadable
  file: sdd/verdicts.py
  remove: raise Unreadable(f"its JSON is broken or cut off ({error})") from None
  instead: 'return {"status": "approved"}'
- row: An approval beside a critical finding is none
  test: tests/unit/test_verdicts.py::test_an_approval_beside_an_objection_is_none
  file: sdd/gates.py
  remove: finding.severity in blocking
  instead: 'False'
- row: A reviewer's edits go nowhere
  test: tests/stack/test_false_done.py::test_a_reviewers_edits_never_land_or_reach_the_next_agent
  file: orchestration/git/worktrees.py
  remove: '"clean", "-ffdxq"'
  instead: '"clean", "-nffdxq"'
- row: No route lands a task that a gate refused
  test: tests/unit/test_engine.py::test_the_branch_does_not_move_without_the_whole_proof
  file: orchestration/engine/branch.py
  remove: _passed_gates(task) >= GATES
  instead: 'True'
- row: Changes that are green alone are checked together
  test: tests/stack/test_false_done.py::test_green_alone_and_red_together_is_repaired[in-the-queue]
  file: orchestration/phases/integrate.py
  remove: proof = prove(job, tree, head)
  instead: proof = prove(job, clone.tree(task.commit), head); proof = Proof(tree, proof.setup, proof.checks, [setattr(run, 'tree', tree) or run for run in proof.runs])
- row: A test that is deleted or skipped is noticed
  test: tests/stack/test_guard.py::test_pytest_needs_no_set_up_and_each_way_to_go_green_is_held
  file: orchestration/checks/guard.py
  remove: cases.lost(before, run.cases or [])
  instead: '[]'
- row: The base's tests run on the new code
  test: tests/stack/test_guard.py::test_pytest_needs_no_set_up_and_each_way_to_go_green_is_held
  file: orchestration/phases/check.py
  remove: '*guard.replay(), '
  instead: ''
- row: Without a report the diff is read
  test: tests/stack/test_guard.py::test_without_a_report_the_diff_decides_and_each_answer_works
  file: orchestration/checks/guard.py
  remove: yield from self._read_the_diff(change.path)
  instead: pass
- row: Reviewers are told of files that are named and not changed
  test: tests/stack/test_pipeline.py::test_a_change_that_strays_from_its_files_is_pointed_out_and_real_growth_asks
  file: orchestration/phases/gate.py
  remove: untouched=[path for path in task.files if
  instead: untouched=[path for path in [] if
- row: Growth far outside the named files asks
  test: tests/stack/test_pipeline.py::test_a_change_that_strays_from_its_files_is_pointed_out_and_real_growth_asks
  file: orchestration/bob/signals.py
  remove: EXTRA_FILES = 5
  instead: EXTRA_FILES = 500
- row: A repair that drops one side is held
  test: tests/stack/test_guard.py::test_a_repair_that_drops_the_other_sides_lines_is_held
  file: orchestration/phases/check.py
  remove: ', *dropped_lines(job)'
  instead: ''
- row: Minor points in every round block nothing
  test: tests/stack/test_false_done.py::test_new_minor_points_in_every_round_cost_one_correction_and_are_recorded
  file: orchestration/phases/judge.py
  remove: gates.is_over_trifles(judgement, must_cover)
  instead: 'False'
- row: A flaky check is not the agent's fault
  test: tests/stack/test_false_done.py::test_a_check_that_fails_once_is_flaky_and_costs_the_agent_nothing
  file: orchestration/checks/prove.py
  remove: return _mark_flaky(first, _round(job, worktree, commit, setup, checks, baseline))
  instead: pass
