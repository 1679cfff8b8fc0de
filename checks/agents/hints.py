"""What each kind of fault means, and what to change. The keys are the stable names."""

_LEVELS = "The quantile loss has the wrong levels: {}. Quantile i of N needs τ = (i + ½)/N, from 0."

HINTS = {
    "time-limit": "A time limit is treated as a termination, so the bootstrap is dropped. Mask "
    "with `terminated` alone, and on a truncated step bootstrap from the final observation.",
    "reset-observation": "On a truncated step the target bootstraps from the reset observation, "
    "which begins the next episode. Use the final observation: `info['final_obs']` under same-step "
    "autoreset, or what `step` returned before `reset`.",
    "stale-value": "Where the window is cut, by a time limit or the rollout's end, the target "
    "bootstraps from the state that the step left, and not from the one that it entered.",
    "missing-mask": "The terminal mask is missing: the target bootstraps through a termination. "
    "Multiply the next value by `1 - terminated`.",
    "both-flags": "A step that is both terminated and truncated is bootstrapped from. The "
    "termination decides: mask with `terminated`, whatever `truncated` is.",
    "terminal-reward": "The terminal mask covers the reward too. It should multiply only the next "
    "value.",
    "across-episodes": "The window of the return runs across episodes, into the next one. Stop the "
    "n-step window, or the running advantage, at every termination and at every time limit.",
    "short-window": "A window that a time limit cut short still discounts the next value by γⁿ. It "
    "needs γᵐ, for the m steps that it has.",
    "window-discount": "The next value of an n-step window is not discounted by γⁿ, where γ is "
    "what discounts its rewards.",
    "window-state": "An n-step window bootstraps from the state after its first step. It needs the "
    "state after its last.",
    "rollout-end": "The last step of a rollout is not bootstrapped from the value of the state "
    "that it entered.",
    "termination": "Targets are wrong where an episode terminates. Only the reward should remain "
    "there: check the terminal mask, what it covers, and which step's flag it reads.",
    "truncation": "Targets are wrong where a time limit truncates an episode. They should "
    "bootstrap from the final observation, and go no further.",
    "first-step": "Targets are wrong on the first step of an episode. Check whether the terminal "
    "mask reads the flag of the step before, and what the reset leaves behind.",
    "filler": "The script learns from a filler step: one from an episode's final observation, "
    "where no action was ever taken. Under next-step autoreset the step after an end only resets, "
    "so leave it out. After a reset by hand, go on from the observation that `reset` returned.",
    "empty-slot": "The script learns from a row of zeros, which is no observation. Sample only the "
    "slots of the buffer that have been filled.",
    "seam": "Rows at the seam of the ring buffer are wrong: where the newest step meets the "
    "oldest, or an empty slot, a window or a next observation is read from another step.",
    "some-steps": "Some rows get a wrong target, wherever they lie in an episode. Check how the "
    "next value is chosen, and how a buffer stores and indexes its rows, above all at the seam "
    "where it wraps round. In C51, check the projection of mass that lands exactly on an atom.",
    "other-row": "Rows get the next value, next action or terminal flag of another step. Check "
    "that every column of the batch has the same order, that masked values go back to their own "
    "rows, and that a reused slot of the buffer is overwritten whole.",
    "discounted-reward": "The discount multiplies the reward too. Check the brackets, and that the "
    "first reward has the weight γ⁰.",
    "wrong-action": "The loss trains the value of the wrong action, not of the one that the "
    "environment was given. Store the action that was taken, and select by it.",
    "other-actions": "The loss also moves the values of wrong actions, which were not taken. "
    "Select the action taken, or fill the rest of the target row with the prediction itself.",
    "leaking-gradient": "The gradient leaks through the target, into the next state's value. "
    "Compute the target under `torch.no_grad()`, or detach it.",
    "leaking-advantage": "The gradient of the policy loss leaks into the value network, through "
    "the advantage. Detach the advantage there.",
    "normalised-advantage": "The value targets are built from advantages that were already "
    "normalised. Add the values to the advantages first, and normalise afterwards.",
    "broadcasting": "Broadcasting pairs every row with every other: the loss passes through a "
    "[B, B] tensor. Give predictions, rewards, flags and next values one shape, [B] or [B, 1].",
    "frozen-target": "The target network is frozen: it does not follow the online network as often "
    "as it should. Check that the copy runs, and in which direction.",
    "no-target-network": "A target network was meant, but the target bootstraps from the online "
    "network. Check that the two are separate copies, and which is called.",
    "partly-frozen-target": "Part of the target network is frozen: some of its parameters follow "
    "the online network, and others never move.",
    "target-mixture": "The target network's soft update is no average: the weights on its old "
    "parameters and on the online network's do not add up to 1.",
    "double-swapped": "Double Q is the wrong way round: the target network chooses the action and "
    "the online network rates it.",
    "minimum": "The target takes the least next value, where it needs the maximum.",
    "index": "The target takes the index of the best action, where it needs its value: `max`, not "
    "`argmax`.",
    "step-sign": "The update moves the value away from its target. Check the sign of the error.",
    "same-action": "The target bootstraps from the wrong action: the one just taken. It needs the "
    "best action in the next state, the actor's action there or, for Sarsa, the next one taken.",
    "two-actions": "The critics of one target rate different next actions. Choose the action once, "
    "with its noise, and give it to each of them.",
    "batch-maximum": "The maximum is over the whole batch. Take it over the actions of each row.",
    "greatest-critic": "The target takes the greatest of the critics, where it needs the least.",
    "unused-critic": "A critic is trained, but no target depends on it. Check that the minimum "
    "takes each critic's target network, and that each of those follows its own critic.",
    "own-state": "The target takes its value, or chooses its action, at the current state and not "
    "the next. Check which observation is stored, and passed, as the next one.",
    "action-not-taken": "Sarsa bootstraps from one action and then takes another, so it is the "
    "wrong action. Carry the next action over to the next step, and do not draw it again.",
    "discount-range": "The next value has a weight outside [0, 1]. Check its sign, γ and λ.",
    "old-value": "The update is not Q + α(target − Q): the old value has the wrong weight. Check "
    "the brackets, and that the old value is subtracted once.",
    "entropy-sign": "The entropy term has the wrong sign. The soft value is Q − α·log π.",
    "entropy-state": "The entropy term uses the log-probability at the current state, or another "
    "row's. It needs that of the next action, at the next state.",
    "entropy-action": "The entropy term uses the log-probability of another sampled action than "
    "the one that the target critics rate. Sample once, and keep both of its results.",
    "entropy-discount": "The entropy term is not discounted: the target gives it the α of the "
    "actor's loss, where it needs γα. Check the brackets in γ·(Q − α·log π).",
    "lost-mass": "The projection loses the mass that lands exactly on an atom, or is clipped to "
    "one: there floor and ceiling are equal, and both weights are 0.",
    "overwritten-mass": "The projection overwrites mass where several atoms land together. "
    "Accumulate it, with `index_add_` or `scatter_add_`.",
    "levels-reversed": _LEVELS.format("τ and 1 − τ are swapped, as by the sign of the error"),
    "levels-on-targets": _LEVELS.format("they run along the targets' axis"),
    "levels-too-low": _LEVELS.format("i/N"),
    "levels-too-high": _LEVELS.format("(i + 1)/N"),
    "levels-spread": _LEVELS.format("they run from 0 to 1"),
    "wrong-state": "The update changes the value of the wrong state. Check that it takes the "
    "state that the step left, and that the state is advanced after each step and each reset.",
    "skipped-terminal": "The step that terminates an episode is never learnt from. Update or "
    "store it before leaving the loop, with every step that still waits in an n-step window.",
    "traces-across-episodes": "The eligibility traces run across episodes. Set them to 0 at each "
    "reset, after a time limit too.",
    "traces-decay": "The eligibility traces do not decay by γλ with λ at most 1.",
    "uncut-traces": "The traces outlive an exploring action, so the table does not learn the "
    "optimal values. Set them to 0 before learning from an action that is not greedy.",
    "not-as-meant": "The script does not compute what was meant.",
}
