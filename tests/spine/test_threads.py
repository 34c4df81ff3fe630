import pytest

from penchant.threads import overlapped_map, using_threads


@pytest.mark.parametrize("threads", [1, 2])
def test_overlapped_work_keeps_its_order_and_stays_one_task_behind(threads):
    done = []

    def tasks():
        for task in range(50):
            assert len(done) >= task - 1
            yield task

    with using_threads(threads):
        assert overlapped_map(lambda task: done.append(task) or -task, tasks()) == [-task for task in range(50)]
    assert done == list(range(50))


@pytest.mark.parametrize("failing", [3, 9])
def test_a_failure_in_overlapped_work_ends_it(failing):
    begun = []
    with pytest.raises(ZeroDivisionError):
        overlapped_map(lambda task: begun.append(task) or 1 / (task - failing), range(10))
    assert begun == list(range(failing + 1))
