creation_rules:
  - age: age13rg7x6v8lqtrcxrpmru8xafanefg49ha8lttleekt5p5ndearcmq5rqs42
