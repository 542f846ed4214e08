- row: A killed worker's edits are kept
  test: tests/stack/test_recovery.py::test_a_killed_worker_takes_its_agents_with_it_and_is_replaced[confined]
  file: orchestration/workplace.py
  remove: 'worktree.save()  # what an attempt that was killed left there'
  instead: worktree.update(editing=None)
- row: A dead owner's attempt is taken up again
  test: tests/unit/test_engine.py::test_a_runner_whose_lease_expired_is_stopped_and_its_result_dropped
  file: orchestration/engine/reconcile.py
  remove: leases.abandoned()
  instead: '[]'
- row: A message that is lost is sent again
  test: tests/unit/test_engine.py::test_a_message_that_nobody_took_is_sent_again
  file: orchestration/engine/reconcile.py
  remove: chains.publish(attempt)
  instead: pass
- row: A message that comes twice starts one agent
  test: tests/unit/test_engine.py::test_a_runner_whose_lease_expired_is_stopped_and_its_result_dropped
  file: orchestration/engine/leases.py
  remove: attempts.filter(LIVE, token="")
  instead: attempts.filter(LIVE)
- row: Whatever waits says why and has a way out
  test: tests/unit/test_machine.py::test_the_engine_keeps_its_promises_in_any_order_of_events
  file: orchestration/engine/release.py
  remove: '    withdraw_if_moot(session, key)

    '
  instead: ''
- row: The first answer wins
  test: tests/unit/test_engine.py::test_the_first_answer_wins_and_is_about_the_commit_that_was_shown
  file: orchestration/engine/answers.py
  remove: checkpoint.refresh_from_db()
  instead: pass
- row: An answer about another commit is refused
  test: tests/unit/test_engine.py::test_the_first_answer_wins_and_is_about_the_commit_that_was_shown
  file: orchestration/engine/answers.py
  remove: commit and commit != checkpoint.commit
  instead: 'False'
- row: A machine that slept keeps its agents
  test: tests/unit/test_engine.py::test_a_machine_that_slept_keeps_its_leases
  file: orchestration/engine/leases.py
  remove: attempts.update(heartbeat_at=Now())
  instead: pass
- row: No writer meets a checkpoint of SQLite's log
  test: tests/unit/test_wal.py::test_the_log_is_moved_only_while_no_one_can_write
  file: orchestration/wal.py
  remove: holder.execute("BEGIN IMMEDIATE")
  instead: pass
- row: A usage limit pauses the provider
  test: tests/stack/test_money.py::test_a_usage_limit_moves_the_work_to_the_fallback_and_says_so
  file: orchestration/providers.py
  remove: 'defaults={"until": until}'
  instead: 'defaults={"until": now + timedelta(seconds=0.2)}'
- row: A lost login is found out once
  test: tests/stack/test_money.py::test_a_lost_login_is_found_out_once
  file: orchestration/providers.py
  remove: access_key(failure, str(chosen.adapter)) in asked
  instead: 'False'
- row: A cost with no price is unknown, and tokens are still capped
  test: tests/unit/test_caps.py::test_tokens_are_capped_where_no_price_is_known
  file: orchestration/caps.py
  remove: None if total.usd is None
  instead: 0 if total.usd is None
- row: Caps hold across parallel agents
  test: tests/unit/test_caps.py::test_agents_side_by_side_share_what_is_left
  file: orchestration/caps.py
  remove: ' - self.used[f"held_{unit}"]'
  instead: ''
