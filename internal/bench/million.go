package main

import (
	"context"
	"fmt"
	"time"
)

// million compares the real binary on a large journal and on a new one.
func (b *bench) million(ctx context.Context) ([]row, error) {
	var projects [2]*project
	var tasks [2][]string
	for i, dispatches := range []int{0, b.dispatches} {
		p, err := b.newProject(b.agents, referenceModel)
		if err != nil {
			return nil, err
		}
		defer p.close()
		if err := p.fill(ctx, dispatches); err != nil {
			return nil, err
		}
		if tasks[i], err = p.settledTasks(ctx, b.gets); err != nil {
			return nil, err
		}
		projects[i] = p
	}
	gets, err := b.timeGets(ctx, projects, tasks)
	if err != nil {
		return nil, err
	}
	versions, starts, err := b.timeStarts(ctx, projects[1])
	if err != nil {
		return nil, err
	}
	large := fmt.Sprintf("%d dispatches", b.dispatches)
	return []row{
		figure("tasks/get on a new journal", "ms", gets[0]...),
		figure("tasks/get with "+large, "ms", gets[1]...),
		ratio("tasks/get with "+large+", against a new journal", gets[1], gets[0]).atMost(1.2),
		figure("`errand version`", "ms", versions...),
		figure(fmt.Sprintf("Start to the first tools/list, with %d agents and that journal", b.agents), "ms", starts...).
			atMost(2*median(versions) + 20),
	}, nil
}

// settledTasks runs reference turns in new sessions, and returns their tasks.
func (p *project) settledTasks(ctx context.Context, count int) (ids []string, err error) {
	e, err := startEngine(ctx, p.dataDir, p.dir, 2)
	if err != nil {
		return nil, err
	}
	defer e.close()
	for range count {
		task, err := e.turn(ctx, "")
		if err != nil {
			return nil, err
		}
		ids = append(ids, task.ID)
	}
	return ids, nil
}

// timeGets asks two servers in turn, and gives each one's median for every round.
func (b *bench) timeGets(ctx context.Context, projects [2]*project, tasks [2][]string) (medians [2][]float64, err error) {
	var clients [2]*client
	for i, p := range projects {
		if clients[i], err = p.connect(ctx); err != nil {
			return medians, err
		}
		defer clients[i].close()
	}
	for range b.rounds {
		var times [2][]float64
		for n := range tasks[0] {
			for i, c := range clients {
				start := time.Now()
				if _, err := c.call("tasks/get", object{"taskId": tasks[i][n]}); err != nil {
					return medians, err
				}
				times[i] = append(times[i], millis(time.Since(start)))
			}
		}
		for i := range clients {
			medians[i] = append(medians[i], median(times[i]))
		}
	}
	return medians, nil
}

func (b *bench) timeStarts(ctx context.Context, p *project) (versions, starts []float64, err error) {
	for range b.rounds {
		start := time.Now()
		if err := p.command(ctx, "version").Run(); err != nil {
			return nil, nil, err
		}
		versions = append(versions, millis(time.Since(start)))

		start = time.Now()
		c, err := p.connect(ctx)
		if err != nil {
			return nil, nil, err
		}
		starts = append(starts, millis(time.Since(start)))
		c.close()
	}
	return versions, starts, nil
}
