task:
  name: Address update
  description: |
    A customer has moved house. Write `handle(database, email, address)` in solution.py.

    `database` is the path of a SQLite file with the tables of schema.sql. `address` is a dict
    with the keys `street`, `city` and `postcode`. Return a reply to the customer, and leave the
    database so that

    - the customer with that email, in any mix of upper and lower case, has the new address;
    - their pending orders go to the new address, and their other orders are as they were;
    - nothing else has changed. If no customer has that email, nothing has changed at all.

    The grader reads the database, not your reply. The score is the weighted share of checks
    passed, and there is none if a plain update is missing or touches another customer.

grader:
  tests: grader
  timeout: 60
  cases: cases.yaml
  args:
    program_file: solution.py

workspace:
  fixed: [schema.sql]
