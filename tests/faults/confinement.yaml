# With `remove` replaced by `instead` in `file`, `test` fails.

- row: confined code reads the user's credentials
  test: tests/stack/test_confinement.py::test_what_confined_code_can_and_cannot_do
  file: orchestration/process/sandbox.py
  remove: "credentials.places() + self.hidden"
  instead: "self.hidden"

- row: confined code reads a token in git's settings
  test: tests/stack/test_confinement.py::test_what_confined_code_can_and_cannot_do
  file: orchestration/room.py
  remove: ", *checkout.private_paths()]"
  instead: "]"

- row: confined code writes the user's files
  test: tests/stack/test_confinement.py::test_what_confined_code_can_and_cannot_do
  file: orchestration/process/sandbox.py
  remove: "else [\"--ro-bind-try\", str(entry)]"
  instead: "else [\"--bind-try\", str(entry)]"

- row: confined code gets a secret variable
  test: tests/stack/test_confinement.py::test_what_confined_code_can_and_cannot_do
  file: orchestration/process/environment.py
  remove: "(*ALLOWED, *patterns)"
  instead: '("*",)'

- row: an agent answers its own checkpoint in the database
  test: tests/stack/test_confinement.py::test_what_confined_code_can_and_cannot_do
  file: orchestration/room.py
  remove: "private = [home, *settings.DERA_PRIVATE_PATHS,"
  instead: "access += Access(writable=[home / \"data\"]); private = [home,"

- row: an agent answers its own checkpoint over HTTP
  test: tests/stack/test_confinement.py::test_what_confined_code_can_and_cannot_do
  file: dashboard/api/auth.py
  remove: "    raise exceptions.NotAuthenticated"
  instead: "    return Caller(\"local\", \"local\", frozenset(Scope.values))"

- row: an agent moves the epic's branch
  test: tests/stack/test_confinement.py::test_what_confined_code_can_and_cannot_do
  file: orchestration/room.py
  remove: "readable=[self.job.clone.path, *fixed], writable=["
  instead: "readable=fixed, writable=[self.job.clone.path, "

- row: an agent pushes
  test: tests/stack/test_confinement.py::test_what_confined_code_can_and_cannot_do
  file: orchestration/git/clone.py
  remove: "[\"url.only-dera-pushes://.pushInsteadOf=\"]"
  instead: "[]"

- row: an unconfined agent moves the delivered branch
  test: tests/stack/test_confinement.py::test_without_the_sandbox_a_moved_branch_and_a_push_are_noticed_and_no_child_is_left
  file: orchestration/trespass.py
  remove: "        _check_delivery(job)\n"
  instead: ""

- row: an unconfined agent pushes
  test: tests/stack/test_confinement.py::test_without_the_sandbox_a_moved_branch_and_a_push_are_noticed_and_no_child_is_left
  file: orchestration/trespass.py
  remove: "    if reached := ["
  instead: "    if reached := [] and ["

- row: an agent changes its CLI's settings
  test: tests/unit/test_stores.py::test_the_login_is_refreshed_and_settings_are_neither_changed_nor_made
  file: orchestration/process/stores.py
  remove: "Mount(self.folder / name, source)"
  instead: "Mount(self.folder / name, source, writable=True)"

- row: an agent's login is a link to a secret
  test: tests/unit/test_stores.py::test_a_login_follows_the_users_own_and_never_a_link
  file: orchestration/process/stores.py
  remove: " | os.O_NOFOLLOW"
  instead: ""

- row: an agent's attributes call on the user's filter
  test: tests/unit/test_worktrees.py::test_nothing_that_an_agent_leaves_is_run
  file: orchestration/git/worktrees.py
  remove: "users_settings=False"
  instead: "users_settings=True"

- row: an agent leaves a program named git
  test: tests/unit/test_worktrees.py::test_nothing_that_an_agent_leaves_is_run
  file: orchestration/git/run.py
  remove: "**anchored(inherited)"
  instead: "**inherited"

- row: an agent leaves a hook
  test: tests/unit/test_worktrees.py::test_nothing_that_an_agent_leaves_is_run
  file: orchestration/git/run.py
  remove: "    \"core.hooksPath=/dev/null\",\n"
  instead: ""

- row: an agent rewrites the .git file
  test: tests/unit/test_worktrees.py::test_nothing_that_an_agent_leaves_is_run
  file: orchestration/git/worktrees.py
  remove: "f\"--git-dir={self.metadata}\", f\"--work-tree={self.path}\", "
  instead: ""

- row: an agent leaves a repository at a tracked path
  test: tests/unit/test_worktrees.py::test_nothing_that_an_agent_leaves_is_run
  file: orchestration/git/worktrees.py
  remove: "[name for name in tracked if"
  instead: "[name for name in [] if"

- row: an agent leaves a link out of the worktree
  test: tests/unit/test_worktrees.py::test_no_link_that_an_agent_leaves_is_followed
  file: orchestration/git/worktrees.py
  remove: "return os.path.realpath(self.path / name) =="
  instead: "return True or"

- row: an agent swaps a folder for a link
  test: tests/unit/test_worktrees.py::test_a_folder_that_was_swapped_for_a_link_is_back_for_the_next_check
  file: orchestration/git/worktrees.py
  remove: "self.git(*clean)  # First too"
  instead: "# First too"

- row: an agent types into the terminal of dera attach
  test: tests/stack/test_bob_cycle.py::test_what_a_person_leaves_after_attach_goes_through_the_gates
  file: orchestration/attach.py
  remove: "termios.tcflush(0, termios.TCIFLUSH)"
  instead: "pass"

- row: an API key beside a subscription login
  test: tests/stack/test_confinement.py::test_who_pays_is_said_and_a_server_with_another_key_does_not_change_it
  file: orchestration/accounts.py
  remove: "names.remove(paying.key)"
  instead: "pass"

- row: an API key that the server has and the run does not
  test: tests/stack/test_confinement.py::test_who_pays_is_said_and_a_server_with_another_key_does_not_change_it
  file: orchestration/payers.py
  remove: "environment.inherited(account.variables)) != account:"
  instead: "{}) is None:"

- row: an API key that sandbox.env lets in
  test: tests/stack/test_confinement.py::test_who_pays_is_said_and_a_server_with_another_key_does_not_change_it
  file: orchestration/process/environment.py
  remove: " and f\"!{name}\" not in patterns"
  instead: ""

- row: the user has uncommitted work
  test: tests/stack/test_checkout.py::test_staged_unstaged_untracked_and_stashed_work_is_untouched_and_the_merge_command_works
  file: orchestration/git/run.py
  remove: "\"--no-optional-locks\", "
  instead: ""

- row: the user's hooks reject or rewrite
  test: tests/stack/test_checkout.py::test_staged_unstaged_untracked_and_stashed_work_is_untouched_and_the_merge_command_works
  file: orchestration/git/run.py
  remove: "    \"core.hooksPath=/dev/null\",\n"
  instead: ""

- row: the user commits on the delivered branch
  test: tests/stack/test_checkout.py::test_a_user_who_works_on_the_delivered_branch_keeps_their_work
  file: orchestration/git/checkout.py
  remove: "if current and (self._is_in_use(ref) or not clone.git.is_ancestor(current, commit)):"
  instead: "if False:"

- row: the user rebases the delivered branch
  test: tests/unit/test_worktrees.py::test_a_branch_that_the_user_is_rebasing_is_not_moved
  file: orchestration/git/checkout.py
  remove: "for file in rebases):"
  instead: "for file in []):"

- row: abort with uncommitted agent work
  test: tests/stack/test_recovery.py::test_abort_stops_the_agent_and_saves_its_edits
  file: orchestration/git/worktrees.py
  remove: "            self.clone.keep(editing.name, commit)\n"
  instead: ""

- row: clean-up with uncommitted agent work
  test: tests/unit/test_disk.py::test_worktrees_are_reclaimed_and_unlanded_work_never_is
  file: orchestration/retention.py
  remove: "                tree.save()\n"
  instead: ""

- row: the worktree folder was deleted
  test: tests/unit/test_worktrees.py::test_a_worktree_that_is_half_there_is_made_again_with_the_saved_work
  file: orchestration/git/worktrees.py
  remove: "self.path.is_dir() and (self.metadata / \"index\").exists()"
  instead: "(self.metadata / \"index\").exists()"

- row: a crash left half a worktree
  test: tests/unit/test_worktrees.py::test_a_worktree_that_is_half_there_is_made_again_with_the_saved_work
  file: orchestration/git/worktrees.py
  remove: "self.path.is_dir() and (self.metadata / \"index\").exists()"
  instead: "self.path.is_dir()"

- row: the disk fills, and work goes on starting
  test: tests/unit/test_disk.py::test_nothing_starts_on_a_full_disk_and_the_run_says_why_and_resumes_alone
  file: orchestration/disk.py
  remove: "return not short"
  instead: "return True"

- row: the disk has room again
  test: tests/unit/test_disk.py::test_a_run_that_still_has_an_agent_at_work_resumes_too
  file: orchestration/engine/reconcile.py
  remove: "    due |= Q(disk.held())\n"
  instead: ""

- row: the disk fills with old worktrees
  test: tests/unit/test_disk.py::test_worktrees_are_reclaimed_and_unlanded_work_never_is
  file: orchestration/retention.py
  remove: "                _discard(tree.path, clone.folder)\n"
  instead: ""

- row: the disk fills while a task is unfinished
  test: tests/unit/test_disk.py::test_worktrees_are_reclaimed_and_unlanded_work_never_is
  file: orchestration/retention.py
  remove: ".exclude(status__in=FINAL)"
  instead: ".none()"

- row: the disk fills with old output
  test: tests/unit/test_disk.py::test_old_logs_and_the_output_of_runs_that_ended_long_ago_are_removed
  file: orchestration/retention.py
  remove: "    _output({session.epic.project_id: session.config.disk.log_days for session in sessions})\n"
  instead: ""

- row: an agent goes silent
  test: tests/stack/test_recovery.py::test_each_limit_has_its_own_name_and_ends_the_whole_tree
  file: orchestration/process/watch.py
  remove: "now - heard > limits.silence"
  instead: "False"

- row: a confined agent leaves a child that ignores SIGTERM
  test: tests/stack/test_recovery.py::test_each_limit_has_its_own_name_and_ends_the_whole_tree
  file: orchestration/process/sandbox.py
  remove: "\"--unshare-pid\", "
  instead: ""

- row: an unconfined agent leaves a child that ignores SIGTERM
  test: tests/stack/test_confinement.py::test_without_the_sandbox_a_moved_branch_and_a_push_are_noticed_and_no_child_is_left
  file: orchestration/room.py
  remove: "held.callback(owned.end_marked, marker)"
  instead: "pass"

- row: a repository has no remote
  test: tests/stack/test_checkout.py::test_pushing_without_a_remote_is_refused_at_the_start
  file: orchestration/preflight.py
  remove: "checkout.require_remote()"
  instead: "pass"

- row: a branch is named dera
  test: tests/stack/test_checkout.py::test_an_odd_repository_works
  file: orchestration/git/checkout.py
  remove: "name = name.replace(\"/\", \"-\")"
  instead: "pass"

- row: a repository has no git identity
  test: tests/stack/test_checkout.py::test_an_odd_repository_works
  file: orchestration/git/checkout.py
  remove: " if name and email else DERA"
  instead: ""

- row: a shallow clone
  test: tests/unit/test_worktrees.py::test_a_clone_that_became_shallow_later_is_fetched
  file: orchestration/git/clone.py
  remove: "\"--update-shallow\", "
  instead: ""

- row: a run starts in a subfolder
  test: tests/stack/test_checkout.py::test_an_odd_repository_works
  file: orchestration/git/checkout.py
  remove: "cls(Path(Git(folder)(\"rev-parse\", \"--show-toplevel\")))"
  instead: "cls(folder)"

- row: paths have unusual characters
  test: tests/stack/test_checkout.py::test_an_odd_repository_works
  file: orchestration/git/run.py
  remove: "done.stdout.decode(errors=\"surrogateescape\")"
  instead: "done.stdout.decode()"

- row: a repository has submodules
  test: tests/stack/test_checkout.py::test_a_submodule_is_there_to_read_and_not_to_write
  file: orchestration/checks/install.py
  remove: "    worktree.fill_submodules(checkout.path)\n"
  instead: ""

- row: a submodule has submodules
  test: tests/unit/test_worktrees.py::test_submodules_within_submodules_are_there
  file: orchestration/git/submodules.py
  remove: "copy(source / path, inner, folder / path)"
  instead: "pass"

- row: LFS files in a worktree
  test: tests/unit/test_worktrees.py::test_lfs_files_are_whole_in_the_worktree_the_checkout_and_the_remote
  file: orchestration/git/worktrees.py
  remove: ", *lfs.options(clone.lfs, clone.users_lfs)]"
  instead: "]"

- row: LFS files on the delivered branch
  test: tests/unit/test_worktrees.py::test_lfs_files_are_whole_in_the_worktree_the_checkout_and_the_remote
  file: orchestration/git/checkout.py
  remove: "        lfs.hand_over(clone.lfs, clone.users_lfs.resolve())\n"
  instead: ""

- row: LFS files on the remote
  test: tests/unit/test_worktrees.py::test_lfs_files_are_whole_in_the_worktree_the_checkout_and_the_remote
  file: orchestration/git/checkout.py
  remove: "if \"lfs\" in self.filters(commit):"
  instead: "if False:"

- row: a partial clone lacks files
  test: tests/unit/test_worktrees.py::test_what_will_not_be_as_the_user_expects_is_said_at_the_start
  file: orchestration/oddities.py
  remove: "if checkout.lacks_files(head):"
  instead: "if False:"

- row: tests need an ignored file
  test: tests/stack/test_confinement.py::test_what_confined_code_can_and_cannot_do
  file: orchestration/checks/install.py
  remove: "    worktree.copy_in(checkout.path, copies)\n"
  instead: ""

- row: a copied file stops being ignored
  test: tests/stack/test_confinement.py::test_what_confined_code_can_and_cannot_do
  file: orchestration/git/worktrees.py
  remove: "[*self.state.installed, *self.state.copied]"
  instead: "self.state.installed"

- row: tests need installed dependencies
  test: tests/stack/test_checkout.py::test_what_setup_installs_is_reused_and_never_committed
  file: orchestration/git/worktrees.py
  remove: "installed=self._new_files())"
  instead: "installed=[])"

- row: several tasks bind a port
  test: tests/unit/test_worktrees.py::test_worktrees_never_share_a_port
  file: orchestration/process/ports.py
  remove: "first not in taken and "
  instead: ""

- row: several tasks migrate a database
  test: tests/stack/test_confinement.py::test_what_confined_code_can_and_cannot_do
  file: orchestration/git/worktrees.py
  remove: "_{self.path.name.replace('-', '_')}"
  instead: ""

- row: files were committed against their attributes
  test: tests/unit/test_worktrees.py::test_files_that_were_committed_against_their_attributes_are_no_part_of_the_change
  file: orchestration/git/worktrees.py
  remove: "filter(self._is_untouched, "
  instead: "filter(lambda change: False, "
