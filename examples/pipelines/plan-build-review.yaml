# hutch agent --pipeline plan-build-review.yaml --mount . "add a --verbose flag"
name: plan, build and review

conductor:
  prompt: |
    If the review fails, give its blockers to a worker, wait for the answer, and call the reviewer
    again. After three failed reviews, stop and tell the user what is left.

stages:
  - name: plan
    roles:
      - name: planner
        description: It reads the project and plans the change.
        tools: [sandbox_run, sandbox_read_file]
        prompt: |
          Read enough of the project to plan the change, and alter nothing. Your section lists the
          steps, the files that each touches, and the command that will show that it works.

  - name: build
    roles:
      - name: builder
        description: It carries out the plan.
        tools: all
        prompt: |
          Carry out the planner's section, with tests, and run them. Your section says what you
          changed, and where you left the plan.

  - name: review
    gating: true
    roles:
      - name: reviewer
        description: It checks the work against the brief.
        tools: [sandbox_run, sandbox_read_file]
        prompt: |
          Take nobody's word: read the change and run the tests yourself, and alter nothing. Pass it
          only if the tests pass and all of the brief is met. Make each blocker one thing to mend.
