! Every routine of OpenSHMEM 1.4, with checked results. With DECLARED, the program declares the
! functions itself, as many old programs do.
#define CHECK(holds) call check(holds, __LINE__)
#define SET 0, 0, n

program legacy
  implicit none
  include 'shmem.fh'
#ifdef DECLARED
  integer :: shmem_my_pe, shmem_n_pes, shmem_test_lock, shmem_swap
  integer, external :: my_pe, num_pes
  logical :: shmem_pe_accessible, shmem_addr_accessible
  integer(4) :: shmem_int4_fetch, shmem_int4_swap, shmem_int4_cswap, shmem_int4_fadd
  integer(8) :: shmem_int8_fetch, shmem_int8_swap, shmem_int8_cswap, shmem_int8_fadd
  integer(4) :: shmem_int4_finc
  integer(8) :: shmem_int8_finc
  real(4) :: shmem_real4_fetch, shmem_real4_swap
  real(8) :: shmem_real8_fetch, shmem_real8_swap
  external shmem_putmem, shmem_barrier_all
#endif
  integer, parameter :: ROOM = 512
  integer :: me, n, left, right, i
  integer, save :: sync(SHMEM_SYNC_SIZE) = SHMEM_SYNC_VALUE
  integer(1) :: source(ROOM), dest(ROOM)
  common /buffers/ source, dest

  call shmem_init()
  me = shmem_my_pe()
  n = shmem_n_pes()
  left = modulo(me - 1, n)
  right = modulo(me + 1, n)
  call queries()
  call transfers()
  call atomics()
  call waits()
  call locks()
  call exchanges()
  call reductions()
  call heap()
  call shmem_finalize()
  print '(a, i0, a)', 'PE ', me, ' passed'

contains

  subroutine check(holds, line)
    logical, intent(in) :: holds
    integer, intent(in) :: line
    if (holds) return
    print '(a, i0, a, i0)', 'PE ', me, ' failed at line ', line
    call shmem_global_exit(1)
  end subroutine

  subroutine queries()
    character(SHMEM_MAX_NAME_LEN) :: name
    character(3) :: short(2)
    integer :: major, minor
    integer(1) :: view(ROOM)
    pointer (address, view)
    CHECK(my_pe() == me .and. num_pes() == n)
    CHECK(shmem_pe_accessible(right) .and. .not. shmem_pe_accessible(n))
    CHECK(shmem_addr_accessible(dest, right) .and. .not. shmem_addr_accessible(major, right))
    call shmem_info_get_version(major, minor)
    CHECK(major == SHMEM_MAJOR_VERSION .and. minor == SHMEM_MINOR_VERSION)
    name = repeat('x', len(name))
    call shmem_info_get_name(name)
    CHECK(name == SHMEM_VENDOR_STRING)
    short = 'xxx'
    call shmem_info_get_name(short(1))
    CHECK(short(1) == 'Far' .and. short(2) == 'xxx')
    call reset()
    call shmem_clear_cache_inv()
    call shmem_set_cache_inv()
    call shmem_set_cache_line_inv(source)
    call shmem_udcflush()
    call shmem_udcflush_line(source)
    CHECK(shmem_ptr(source, me) == loc(source))
    address = shmem_ptr(source, right)
    if (address /= 0) CHECK(all(view == bytes(right, 0, ROOM)))
  end subroutine

  ! What `source` holds on `pe`, from an offset.
  function bytes(pe, offset, length)
    integer, intent(in) :: pe, offset, length
    integer(1) :: bytes(length)
    integer :: k
    bytes = [(int(1 + mod(17 * pe + offset + k, 127), 1), k = 1, length)]
  end function

  subroutine reset()
    call shmem_barrier_all()
    source = bytes(me, 0, ROOM)
    dest = 0
    call shmem_barrier_all()
  end subroutine

  subroutine expect(start, line)
    integer(1), intent(in) :: start(:)
    integer, intent(in) :: line
    call shmem_barrier_all()
    call check(all(dest(:size(start)) == start) .and. all(dest(size(start) + 1:) == 0), line)
  end subroutine

  ! Two elements, taken with a stride of 3 and stored with a stride of 2.
  function spaced(pe, offset, width)
    integer, intent(in) :: pe, offset, width
    integer(1) :: spaced(3 * width)
    spaced = [bytes(pe, offset, width), spread(0_1, 1, width), bytes(pe, offset + 3 * width, width)]
  end function

#define MOVE(routine, width, from) call reset(); call routine(dest, source, 3, right); call expect(bytes(from, 0, 3 * width), __LINE__)
#define MOVES(put, put_nbi, get, get_nbi, width) MOVE(put, width, left); MOVE(put_nbi, width, left); MOVE(get, width, right); MOVE(get_nbi, width, right)
#define STRIDE(routine, width, from) call reset(); call routine(dest, source, 2, 3, 2, right); call expect(spaced(from, 0, width), __LINE__)
#define STRIDES(iput, iget, width) STRIDE(iput, width, left); STRIDE(iget, width, right)
  subroutine transfers()
    character(5), save :: text
    real(8), save :: number
    MOVES(shmem_character_put, shmem_character_put_nbi, shmem_character_get, shmem_character_get_nbi, 1)
    MOVES(shmem_complex_put, shmem_complex_put_nbi, shmem_complex_get, shmem_complex_get_nbi, 8)
    MOVES(shmem_double_put, shmem_double_put_nbi, shmem_double_get, shmem_double_get_nbi, 8)
    MOVES(shmem_integer_put, shmem_integer_put_nbi, shmem_integer_get, shmem_integer_get_nbi, 4)
    MOVES(shmem_logical_put, shmem_logical_put_nbi, shmem_logical_get, shmem_logical_get_nbi, 4)
    MOVES(shmem_real_put, shmem_real_put_nbi, shmem_real_get, shmem_real_get_nbi, 4)
    MOVES(shmem_put4, shmem_put4_nbi, shmem_get4, shmem_get4_nbi, 4)
    MOVES(shmem_put8, shmem_put8_nbi, shmem_get8, shmem_get8_nbi, 8)
    MOVES(shmem_put32, shmem_put32_nbi, shmem_get32, shmem_get32_nbi, 4)
    MOVES(shmem_put64, shmem_put64_nbi, shmem_get64, shmem_get64_nbi, 8)
    MOVES(shmem_put128, shmem_put128_nbi, shmem_get128, shmem_get128_nbi, 16)
    MOVES(shmem_putmem, shmem_putmem_nbi, shmem_getmem, shmem_getmem_nbi, 1)
    STRIDES(shmem_complex_iput, shmem_complex_iget, 8)
    STRIDES(shmem_double_iput, shmem_double_iget, 8)
    STRIDES(shmem_integer_iput, shmem_integer_iget, 4)
    STRIDES(shmem_logical_iput, shmem_logical_iget, 4)
    STRIDES(shmem_real_iput, shmem_real_iget, 4)
    STRIDES(shmem_iput4, shmem_iget4, 4)
    STRIDES(shmem_iput8, shmem_iget8, 8)
    STRIDES(shmem_iput32, shmem_iget32, 4)
    STRIDES(shmem_iput64, shmem_iget64, 8)
    STRIDES(shmem_iput128, shmem_iget128, 16)
    ! One routine takes any type and rank.
    call shmem_putmem(text, 'hello', 5, right)
    call shmem_putmem(number, 2.5d0, 8, right)
    call shmem_barrier_all()
    CHECK(text == 'hello' .and. number == 2.5d0)
  end subroutine

#define EXTENDED(x, a, b, set, fetch, swap) call set(x, a, right); call shmem_quiet(); CHECK(fetch(x, right) == a); CHECK(swap(x, b, right) == a); call shmem_barrier_all(); CHECK(x == b); call shmem_barrier_all()
#define ADDING(x, b, add, inc, fadd, finc) call add(x, b, right); call inc(x, right); call shmem_quiet(); CHECK(fadd(x, b, right) == 2 * b + 1); CHECK(finc(x, right) == 3 * b + 1)
#define COMPARING(x, b, cswap) CHECK(cswap(x, b, -b, right) == 3 * b + 2); CHECK(cswap(x, 3 * b + 2, b, right) == 3 * b + 2); call shmem_barrier_all(); CHECK(x == b); call shmem_barrier_all()
  subroutine atomics()
    integer(8), parameter :: BIG = 2_8**40
    integer(4), save :: i4
    integer(8), save :: i8
    real(4), save :: r4
    real(8), save :: r8
    EXTENDED(i4, -3, 7, shmem_int4_set, shmem_int4_fetch, shmem_int4_swap)
    EXTENDED(i4, -4, 7, shmem_int4_set, shmem_int4_fetch, shmem_swap)
    EXTENDED(i8, -3_8, BIG, shmem_int8_set, shmem_int8_fetch, shmem_int8_swap)
    EXTENDED(r4, 1.5, 2.25, shmem_real4_set, shmem_real4_fetch, shmem_real4_swap)
    EXTENDED(r8, 1d100, 0.1d0, shmem_real8_set, shmem_real8_fetch, shmem_real8_swap)
    ADDING(i4, 7, shmem_int4_add, shmem_int4_inc, shmem_int4_fadd, shmem_int4_finc)
    ADDING(i8, BIG, shmem_int8_add, shmem_int8_inc, shmem_int8_fadd, shmem_int8_finc)
    COMPARING(i4, 7, shmem_int4_cswap)
    COMPARING(i8, BIG, shmem_int8_cswap)
  end subroutine

#define SEND(set, flag, value) call reset(); call shmem_putmem(dest, source, 1, right); call shmem_fence(); call set(flag, value, right)
#define RECEIVED(flag, value) CHECK(flag == value .and. all(dest(:1) == bytes(left, 0, 1)))
  subroutine waits()
    integer(4), save :: i4 = 0
    integer(8), save :: i8 = 0
    SEND(shmem_int4_set, i4, 1); call shmem_wait(i4, 0); RECEIVED(i4, 1)
    SEND(shmem_int4_set, i4, 2); call shmem_int4_wait(i4, 1); RECEIVED(i4, 2)
    SEND(shmem_int4_set, i4, -1); call shmem_wait_until(i4, SHMEM_CMP_LT, 0); RECEIVED(i4, -1)
    SEND(shmem_int4_set, i4, 4); call shmem_int4_wait_until(i4, SHMEM_CMP_GE, 4); RECEIVED(i4, 4)
    SEND(shmem_int8_set, i8, 2_8**40); call shmem_int8_wait(i8, 0_8); RECEIVED(i8, 2_8**40)
    SEND(shmem_int8_set, i8, 0_8); call shmem_int8_wait_until(i8, SHMEM_CMP_EQ, 0_8); RECEIVED(i8, 0)
  end subroutine

  ! Neighbouring default integers are separate locks.
  subroutine locks()
    integer, parameter :: ROUNDS = 100
    integer, save :: lock(3) = 0, total = 0
    integer :: seen
    if (me == 0) call shmem_set_lock(lock(1))
    call shmem_barrier_all()
    CHECK(shmem_test_lock(lock(1)) == 1)
    do i = 1, ROUNDS
      if (mod(i, 4) == 0) then
        do while (shmem_test_lock(lock(2)) /= 0)
        end do
      else
        call shmem_set_lock(lock(2))
      end if
      call shmem_integer_get(seen, total, 1, n - 1)
      call shmem_integer_put(total, seen + 1, 1, n - 1)
      call shmem_clear_lock(lock(2))
    end do
    call shmem_barrier(SET, sync)
    if (me == 0) call shmem_clear_lock(lock(1))
    call shmem_barrier_all()
    CHECK(all(lock == 0) .and. total == merge(ROUNDS * n, 0, me == n - 1))
  end subroutine

#define BROADCAST(routine, width) call reset(); call routine(dest, source, 3, n - 1, SET, sync); call expect(bytes(n - 1, 0, merge(0, 3 * width, me == n - 1)), __LINE__)
#define COLLECT(routine, width) call reset(); call routine(dest, source, me + 1, SET, sync); call expect([(bytes(i, 0, (i + 1) * width), i = 0, n - 1)], __LINE__)
#define FCOLLECT(routine, width) call reset(); call routine(dest, source, 2, SET, sync); call expect([(bytes(i, 0, 2 * width), i = 0, n - 1)], __LINE__)
#define ALLTOALL(routine, width) call reset(); call routine(dest, source, 2, SET, sync); call expect([(bytes(i, 2 * width * me, 2 * width), i = 0, n - 1)], __LINE__)
#define ALLTOALLS(routine, width) call reset(); call routine(dest, source, 2, 3, 2, SET, sync); call expect([(spaced(i, 6 * width * me, width), spread(0_1, 1, width), i = 0, n - 1)], __LINE__)
  subroutine exchanges()
    BROADCAST(shmem_broadcast4, 4)
    BROADCAST(shmem_broadcast8, 8)
    BROADCAST(shmem_broadcast32, 4)
    BROADCAST(shmem_broadcast64, 8)
    COLLECT(shmem_collect4, 4)
    COLLECT(shmem_collect8, 8)
    COLLECT(shmem_collect32, 4)
    COLLECT(shmem_collect64, 8)
    FCOLLECT(shmem_fcollect4, 4)
    FCOLLECT(shmem_fcollect8, 8)
    FCOLLECT(shmem_fcollect32, 4)
    FCOLLECT(shmem_fcollect64, 8)
    ALLTOALL(shmem_alltoall32, 4)
    ALLTOALL(shmem_alltoall64, 8)
    ALLTOALLS(shmem_alltoalls32, 4)
    ALLTOALLS(shmem_alltoalls64, 8)
  end subroutine

#define REDUCE(routine, x, term, fold) x(1) = term(me); call routine(x(2), x(1), 1, SET, x(3), sync); CHECK(x(2) == fold(term([(i, i = 0, n - 1)]))); call shmem_barrier_all()
  subroutine reductions()
    integer, parameter :: LENGTH = 2 + SHMEM_REDUCE_MIN_WRKDATA_SIZE
    integer(4), save :: int4(LENGTH)
    integer(8), save :: int8(LENGTH)
    real(4), save :: real4(LENGTH)
    real(8), save :: real8(LENGTH)
    real(16), save :: real16(LENGTH)
    complex(4), save :: comp4(LENGTH)
    complex(8), save :: comp8(LENGTH)
    REDUCE(shmem_int4_and_to_all, int4, whole, iall)
    REDUCE(shmem_int4_or_to_all, int4, whole, iany)
    REDUCE(shmem_int4_xor_to_all, int4, whole, iparity)
    REDUCE(shmem_int4_max_to_all, int4, whole, maxval)
    REDUCE(shmem_int4_min_to_all, int4, whole, minval)
    REDUCE(shmem_int4_sum_to_all, int4, whole, sum)
    REDUCE(shmem_int4_prod_to_all, int4, whole, product)
    REDUCE(shmem_int8_and_to_all, int8, whole, iall)
    REDUCE(shmem_int8_or_to_all, int8, whole, iany)
    REDUCE(shmem_int8_xor_to_all, int8, whole, iparity)
    REDUCE(shmem_int8_max_to_all, int8, whole, maxval)
    REDUCE(shmem_int8_min_to_all, int8, whole, minval)
    REDUCE(shmem_int8_sum_to_all, int8, whole, sum)
    REDUCE(shmem_int8_prod_to_all, int8, whole, product)
    REDUCE(shmem_real4_max_to_all, real4, whole, maxval)
    REDUCE(shmem_real4_min_to_all, real4, whole, minval)
    REDUCE(shmem_real4_sum_to_all, real4, whole, sum)
    REDUCE(shmem_real4_prod_to_all, real4, whole, product)
    REDUCE(shmem_real8_max_to_all, real8, whole, maxval)
    REDUCE(shmem_real8_min_to_all, real8, whole, minval)
    REDUCE(shmem_real8_sum_to_all, real8, whole, sum)
    REDUCE(shmem_real8_prod_to_all, real8, whole, product)
    REDUCE(shmem_real16_max_to_all, real16, fine, maxval)
    REDUCE(shmem_real16_min_to_all, real16, fine, minval)
    REDUCE(shmem_real16_sum_to_all, real16, fine, sum)
    REDUCE(shmem_real16_prod_to_all, real16, fine, product)
    REDUCE(shmem_comp4_sum_to_all, comp4, turned, sum)
    REDUCE(shmem_comp4_prod_to_all, comp4, turned, product)
    REDUCE(shmem_comp8_sum_to_all, comp8, turned, sum)
    REDUCE(shmem_comp8_prod_to_all, comp8, turned, product)
  end subroutine

  elemental integer function whole(pe)
    integer, intent(in) :: pe
    whole = 2 * pe - 3
  end function

  ! These differ only in quadruple precision.
  elemental real(16) function fine(pe)
    integer, intent(in) :: pe
    fine = 1 + (pe + 1) * 2.0_16**(-100)
  end function

  elemental complex function turned(pe)
    integer, intent(in) :: pe
    turned = cmplx(pe + 1, 1)
  end function

  subroutine heap()
    integer :: a(*), b(*), code
    pointer (first, a), (second, b)
    call shpalloc(first, 0, code, 0); CHECK(code == -1)
    call shpalloc(first, 100, code, 1); CHECK(code == 0)
    call shpalloc(second, 100, code, 1); CHECK(code == 0)
    call shmem_integer_put(a(100), me, 1, right)
    call shmem_integer_put(b(1), -me, 1, right)
    call shpclmove(first, 100000, code, 0); CHECK(code == 1 .and. a(100) == left)
    call shpclmove(first, 200, code, 0); CHECK(code == 0 .and. a(100) == left)
    call shpclmove(first, -1, code, 0); CHECK(code == -1 .and. b(1) == -left)
    call shpdeallc(loc(sync), code, 0); CHECK(code == -3)
    call shpdeallc(first + 4, code, 0); CHECK(code == -5)
    call shpdeallc(first, code, 0); CHECK(code == 0)
    call shpdeallc(first, code, 0); CHECK(code == -4)
    call shpclmove(first, 1, code, 0); CHECK(code == -4)
    call shpdeallc(second, code, 1); CHECK(code == 0)
  end subroutine
end program
