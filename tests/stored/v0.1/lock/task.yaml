task:
  name: answer
grader:
  private: [answer.txt]
  args:
    scale: 1
