! The module's routines for one TYPE. VALUE(k) makes a value of it, and the flags choose routines.
block
  TYPE, save :: s(2, 16), d(32), x
  TYPE :: mine(32), fetched
  integer(int64), save :: signal = 0

  mine = VALUE(([(i + me, i = 1, 32)]))
  s = reshape(mine, shape(s))
  x = VALUE(0)
  fetched = x
#define CLEAR call shmem_barrier_all(); d = VALUE(0); call shmem_barrier_all()
#define HOLDS(list) call shmem_barrier_all(); CHECK(all(d(:size([list]) + 1) EQUALS VALUE(([list, 0]))))
#define FROM(pe) (i + pe, i = 1, 3)
#define SPACED(pe) (1 + 3 * i + pe, 0, i = 0, 1)
#define BLOCKS(pe) (1 + 4 * i + pe, 2 + 4 * i + pe, 0, i = 0, 1)
  CLEAR; call shmem_put(d, s, 3, right); HOLDS(FROM(left))
  CLEAR; call shmem_put_nbi(d(1), s(1, 1), 3, right); HOLDS(FROM(left))
  CLEAR; call shmem_get(d, s, 3, right, ctx); HOLDS(FROM(right))
  CLEAR; call shmem_get_nbi(d, s, 3, right); HOLDS(FROM(right))
  CLEAR; call shmem_iput(d, s, 2, 3, 2, right); HOLDS(SPACED(left))
  CLEAR; call shmem_iget(d, s, 2, 3, 2, right); HOLDS(SPACED(right))
  CLEAR; call shmem_ibput(d, s, 3, 4, 2, 2, right); HOLDS(BLOCKS(left))
  CLEAR; call shmem_ibget(d, s, 3, 4, 2, 2, right); HOLDS(BLOCKS(right))
  CLEAR; call shmem_put_signal(d, s, 3, signal, 5_int64, SHMEM_SIGNAL_SET, right); HOLDS(FROM(left))
  CLEAR; call shmem_put_signal_nbi(d, s, 3, signal, 2_int64, SHMEM_SIGNAL_ADD, right); HOLDS(FROM(left))
  CHECK(shmem_signal_wait_until(signal, SHMEM_CMP_GT, 5_int64) == 7)
  CHECK(shmem_signal_fetch(signal) == 7)

#define FOLDS(routine, result) CHECK(routine(WORLD, d, s, 1) == 0); CHECK(d(1) == result); call shmem_barrier_all()
#define FIRSTS(last) VALUE(([(1 + i, i = 0, last)]))
#if NUMBER
  FOLDS(shmem_sum_reduce, sum(FIRSTS(n - 1)))
  FOLDS(shmem_prod_reduce, product(FIRSTS(n - 1)))
  FOLDS(shmem_sum_inscan, sum(FIRSTS(me)))
  FOLDS(shmem_sum_exscan, sum(FIRSTS(me - 1)))
#endif
#if ORDERED
  FOLDS(shmem_max_reduce, n)
  FOLDS(shmem_min_reduce, 1)
  CLEAR; call shmem_p(d(1), mine(1), right); HOLDS(1 + left)
  CHECK(shmem_g(s(2, 1), right) == 2 + right)
  CLEAR; CHECK(shmem_broadcast(WORLD, d, s, 3, n - 1) == 0); HOLDS(FROM(n - 1))
  CLEAR; CHECK(shmem_collect(WORLD, d, s, 1) == 0); HOLDS((1 + i, i = 0, n - 1))
  CLEAR; CHECK(shmem_fcollect(WORLD, d, s, 1) == 0); HOLDS((1 + i, i = 0, n - 1))
  CLEAR; CHECK(shmem_alltoall(WORLD, d, s, 1) == 0); HOLDS((1 + me + i, i = 0, n - 1))
  CLEAR; CHECK(shmem_alltoalls(WORLD, d, s, 2, 3, 1) == 0); HOLDS((1 + 3 * me + i, 0, i = 0, n - 1))
#endif
#if WHOLE
  FOLDS(shmem_and_reduce, iall(FIRSTS(n - 1)))
  FOLDS(shmem_or_reduce, iany(FIRSTS(n - 1)))
  FOLDS(shmem_xor_reduce, iparity(FIRSTS(n - 1)))
#endif

#define FETCHED(k) call shmem_quiet(); CHECK(fetched == k)
#if ATOMIC
  call shmem_atomic_set(x, VALUE(3), right); call shmem_quiet()
  CHECK(shmem_atomic_fetch(x, right) == 3)
  CHECK(shmem_atomic_swap(x, VALUE(4), right, ctx=ctx) == 3)
  call shmem_atomic_swap_nbi(fetched, x, VALUE(5), right); FETCHED(4)
  call shmem_atomic_fetch_nbi(fetched, x, right); FETCHED(5)
#endif
#if ATOMIC && WHOLE
  CHECK(shmem_atomic_compare_swap(x, VALUE(5), VALUE(6), right) == 5)
  call shmem_atomic_compare_swap_nbi(fetched, x, VALUE(6), VALUE(7), right); FETCHED(6)
  call shmem_atomic_inc(x, right); call shmem_atomic_add(x, VALUE(2), right); call shmem_quiet()
  CHECK(shmem_atomic_fetch_inc(x, right) == 10)
  CHECK(shmem_atomic_fetch_add(x, VALUE(2), right) == 11)
  call shmem_atomic_fetch_inc_nbi(fetched, x, right); FETCHED(13)
  call shmem_atomic_fetch_add_nbi(fetched, x, VALUE(49), right); FETCHED(14)
  call shmem_atomic_and(x, VALUE(31), right); call shmem_fence()
  call shmem_atomic_or(x, VALUE(65), right); call shmem_fence()
  call shmem_atomic_xor(x, VALUE(3), right); call shmem_quiet()
  CHECK(shmem_atomic_fetch_and(x, VALUE(15), right) == 92)
  CHECK(shmem_atomic_fetch_or(x, VALUE(5), right) == 12)
  CHECK(shmem_atomic_fetch_xor(x, VALUE(3), right) == 13)
  call shmem_atomic_fetch_and_nbi(fetched, x, VALUE(7), right); FETCHED(14)
  call shmem_atomic_fetch_or_nbi(fetched, x, VALUE(3), right); FETCHED(6)
  call shmem_atomic_fetch_xor_nbi(fetched, x, VALUE(46), right); FETCHED(7)
  call shmem_wait_until(x, SHMEM_CMP_EQ, VALUE(41))
  CHECK(shmem_test(x, SHMEM_CMP_EQ, VALUE(41)) .and. .not. shmem_test(x, SHMEM_CMP_LT, VALUE(0)))

#define AMONG ivars=d, nelems=3, cmp=SHMEM_CMP_EQ
#define LISTED(k) CHECK(k == 2); CHECK(all(found(:2) == [2, 3])); found = 0
  CLEAR; call shmem_put(d, VALUE(([1, 2, 2])), 3, right)
  call shmem_wait_until_all(d, 3, [1, 0, 0], SHMEM_CMP_EQ, VALUE(2))
  call shmem_wait_until_all_vector(AMONG, cmp_values=VALUE(([1, 2, 2])))
  CHECK(.not. shmem_test_all(AMONG, cmp_value=VALUE(2)))
  CHECK(shmem_test_all_vector(AMONG, cmp_values=VALUE(([1, 2, 2]))))
  CHECK(shmem_wait_until_any(AMONG, cmp_value=VALUE(1)) == 1)
  CHECK(shmem_wait_until_any_vector(AMONG, cmp_values=VALUE(([0, 0, 2]))) == 3)
  CHECK(shmem_test_any(AMONG, cmp_value=VALUE(9)) == 0)
  CHECK(shmem_test_any_vector(AMONG, cmp_values=VALUE(([0, 2, 0]))) == 2)
  LISTED(shmem_wait_until_some(AMONG, indices=found, cmp_value=VALUE(2)))
  LISTED(shmem_wait_until_some_vector(AMONG, indices=found, cmp_values=VALUE(([0, 2, 2]))))
  LISTED(shmem_test_some(AMONG, indices=found, cmp_value=VALUE(2)))
  LISTED(shmem_test_some_vector(AMONG, indices=found, cmp_values=VALUE(([0, 2, 2]))))
#endif
end block
#undef TYPE
#undef VALUE
