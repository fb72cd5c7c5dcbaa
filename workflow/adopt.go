package workflow

import (
	"errors"
	"time"

	"errand/store"
)

// Adopt makes an [AdoptAll] engine begin to carry on the workspace's ownerless
// tasks: those found now, and those whose owners die later.
func (e *Engine) Adopt() {
	if e.adoption == AdoptAll && !e.adopting.Swap(true) {
		select {
		case e.wake <- struct{}{}:
		default:
		}
	}
}

// adoptOwnerless is one round of adoption. unfit remembers the tasks that this
// process has no environment for, which cannot change while it lives.
func (e *Engine) adoptOwnerless(unfit map[string]bool) error {
	if !e.adopting.Load() {
		return nil
	}
	if err := e.journal.Reap(e.life, e.workspace); err != nil {
		return err
	}
	tasks, err := e.journal.Ownerless(e.life, e.workspace)
	if len(tasks) == 0 {
		clear(unfit)
	}
	for _, task := range tasks {
		if unfit[task.ID] && !task.CancelRequested {
			continue
		}
		j := e.judge(task)
		if j.foreign && !task.CancelRequested {
			unfit[task.ID] = true
			continue
		}
		if err := e.take(j); err != nil {
			return err
		}
	}
	return err
}

// judge says on what terms this process may take a task over.
func (e *Engine) judge(task store.Task) *job {
	j := &job{task: task}
	const remedy = "Send a message to continue"
	switch problem := e.unlike(task); {
	case problem != "":
		j.foreign = true
		j.halt = failure(RunInterrupted, "the turn lost its process, and this one cannot carry it on: %s. %s, from a process with the right environment", problem, remedy)
	case time.Since(task.UpdatedAt) > e.resumeWindow:
		j.halt = failure(RunInterrupted, "the turn lost its process and had not moved since %s, which is longer ago than the --resume-window of %s. %s",
			task.UpdatedAt.UTC().Format(time.RFC3339), e.resumeWindow, remedy)
	case task.Crashes >= maxCrashes:
		j.halt = failure(RunInterrupted, "errand crashed or was killed %d times in a row under this turn, which made no progress. %s", task.Crashes, remedy)
	}
	return j
}

// take claims a job's task and schedules it. Losing the race for it is no error.
func (e *Engine) take(j *job) error {
	event := store.Event{At: time.Now(), Name: eventAdopted, Detail: "by process " + e.owner.ID}
	err := e.enter(false, func(bool) (_ *job, err error) {
		j.task, err = e.journal.Claim(j.task, e.owner.ID, event)
		return j, err
	})
	if errors.Is(err, store.ErrFenced) {
		return nil
	}
	return err
}

// unlike says how this process's environment differs, in what the task's agent
// uses, from the one that accepted the task. Another shell's DATABASE_URL may
// be production.
func (e *Engine) unlike(task store.Task) string {
	agent, err := e.agents.Agent(task.Agent)
	if err != nil {
		// Which variables matter cannot be told, so all of them do.
		agent = &Agent{}
		for name := range task.Variables {
			agent.Variables = append(agent.Variables, name)
		}
	}
	if _, ok := e.credential(agent.Model); !ok {
		return agent.Model.CredentialEnv + " is not set here"
	}
	ours := e.fingerprints(task.ID, agent)
	for _, name := range agent.Variables {
		switch theirs, recorded := task.Variables[name]; {
		case !recorded || theirs == ours[name]:
		case ours[name] == "":
			return name + " is not set here"
		default:
			return name + " has another value here than where the turn started"
		}
	}
	return ""
}

// fingerprints gives a digest for each of the agent's variables, salted with
// the task's id, and an empty one for a variable that is unset.
func (e *Engine) fingerprints(taskID string, agent *Agent) map[string]string {
	prints := make(map[string]string, len(agent.Variables))
	for _, name := range agent.Variables {
		prints[name] = ""
		if value, ok := e.lookupEnv(name); ok {
			prints[name] = digest(taskID, name, value)
		}
	}
	return prints
}
