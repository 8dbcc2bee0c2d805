# Designs a service in six stages, with the roles and the two gates of ixo's POD design pipeline.
# A skill such as design-pod-service-architect takes the place of that role's prompt.
#
#   hutch agent --pipeline pod-design.yaml "a service that verifies reforestation claims"
name: POD design
start_tool: start_pod_design
skill_prefix: design-pod-

stages:
  - name: qualify
    roles:
      - name: service_intent_scorer
        description: It judges whether the brief describes a service worth designing.
        prompt: |
          Say who would use this service, what outcome they want, and how one would know that they
          got it. Score from 0 to 100 how clear and workable that is, and list what is unknown.

  - name: architect
    roles:
      - name: service_architect
        description: It lays out the service.
        prompt: |
          Describe the service: its participants, what each puts in and gets out, the stages of one
          job from request to delivery, and what is out of scope.
      - name: claims_architect
        description: It defines the claims and their evidence.
        prompt: |
          Define each claim that a participant can make: its fields, the evidence that must come
          with it, who evaluates it, and what follows from approval, rejection and dispute.
      - name: ucan_rights_architect
        description: It decides who may do what.
        prompt: |
          List the capabilities that each participant needs, as resource and action. Say who
          delegates each, with what limits and expiry, and how it is revoked. Grant the least.

  - name: build
    roles:
      - name: flow_builder
        description: It turns the architecture into flows.
        prompt: |
          Write the flows of the service as steps, each with its trigger, actor, inputs, outputs and
          path on failure. Use only the claims and the rights that the architects have defined.
      - name: playbook_creation_agent
        description: It writes the operators' playbook.
        prompt: |
          Write what the people and agents who run the service do: the routine, the decisions with
          their criteria, and when and to whom they escalate.

  - name: evaluate
    gating: true
    roles:
      - name: automation_feasibility_oracle
        description: It checks that the flows can run as designed.
        prompt: |
          For each step of the flows, decide whether an agent can do it with the data and the rights
          that it is given. Fail the design if a step that has no human can be done only by one.
      - name: governance_risk_oracle
        description: It looks for ways to abuse the service.
        prompt: |
          Look for fraud, conflicts of interest, exposed personal data and powers with no check.
          Fail the design if a serious risk has no control.
      - name: outcome_contract_oracle
        description: It checks that what is promised can be verified.
        prompt: |
          State what the service promises, how that is measured, and when payment is due. Fail the
          design if the claims' evidence could not settle whether a promise was kept.

  - name: package
    roles:
      - name: commercial_packager
        description: It makes the offer.
        prompt: |
          Write the offer: whom it is for, what it includes, its price with the costs behind that,
          and the terms. Promise nothing beyond the outcome contract.
      - name: demo_builder
        description: It scripts a demonstration.
        prompt: |
          Script one job from start to end with sample data that is marked as such, including a
          claim that is rejected.

  - name: gate
    gating: true
    roles:
      - name: qa_launch_readiness_oracle
        description: It decides whether the service can launch.
        prompt: |
          Read every section in full. Fail the design if two contradict each other, or if someone
          who had only this blueprint could not launch the service.
