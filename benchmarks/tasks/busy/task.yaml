task: {name: busy}
