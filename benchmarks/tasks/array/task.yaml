task: {name: array}
grader: {preload: [numpy], direction: minimize}
