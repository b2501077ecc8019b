task: {name: preload}
grader: {preload: [numpy]}
