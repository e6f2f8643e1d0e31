"""An ordinary fan-out workflow, which knows nothing of batchsim."""

from redun import task

redun_namespace = "squares"


@task(executor="batch")
def square(number: int) -> int:
    return number * number


@task(executor="batch")
def total(numbers: list[int]) -> int:
    return sum(numbers)


@task()
def main(count: int = 5) -> int:
    return total([square(number) for number in range(1, count + 1)])
