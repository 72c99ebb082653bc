! Every procedure of the module, with checked results.
#define CHECK(holds) call check(holds, __FILE__, __LINE__)
#define WORLD SHMEM_TEAM_WORLD

program modern
  use, intrinsic :: iso_c_binding
  use, intrinsic :: iso_fortran_env
  use shmem
  implicit none
  integer :: me, n, left, right, i, level
  integer(c_size_t) :: found(3)
  type(shmem_ctx_t) :: ctx

  call shmem_query_initialized(level)
  if (level /= 0) error stop 'initialized too soon'
  call shmem_init()
  me = shmem_my_pe()
  n = shmem_n_pes()
  left = modulo(me - 1, n)
  right = modulo(me + 1, n)
  CHECK(shmem_init_thread(SHMEM_THREAD_MULTIPLE, level) == 0)
  CHECK(shmem_ctx_create(SHMEM_CTX_PRIVATE, ctx) == 0)
  call queries()
  call teams()
  call heap()
  call bytes()
  call locks()

#define NUMBER 1
#define ORDERED 1
#define WHOLE 1
#define ATOMIC 0
#define EQUALS ==
#define TYPE integer(int8)
#define VALUE(k) int(k, int8)
#include "typed.inc"

#define TYPE integer(int16)
#define VALUE(k) int(k, int16)
#include "typed.inc"

#undef ATOMIC
#define ATOMIC 1
#define TYPE integer(int32)
#define VALUE(k) int(k, int32)
#include "typed.inc"

#define TYPE integer(int64)
#define VALUE(k) int(k, int64)
#include "typed.inc"

#undef WHOLE
#define WHOLE 0
#define TYPE real(real32)
#define VALUE(k) real(k, real32)
#include "typed.inc"

#define TYPE real(real64)
#define VALUE(k) real(k, real64)
#include "typed.inc"

#undef ORDERED
#define ORDERED 0
#undef ATOMIC
#define ATOMIC 0
#define TYPE complex(real32)
#define VALUE(k) cmplx((k), (k), real32)
#include "typed.inc"

#define TYPE complex(real64)
#define VALUE(k) cmplx((k), (k), real64)
#include "typed.inc"

#undef NUMBER
#define NUMBER 0
#undef EQUALS
#define EQUALS .eqv.
#define TYPE logical
#define VALUE(k) (mod(k, 3) /= 0)
#include "typed.inc"

  call shmem_ctx_destroy(ctx)
  call shmem_finalize()
  call shmem_finalize()
  print '(a, i0, a)', 'PE ', me, ' passed'

contains

  subroutine check(holds, file, line)
    logical, intent(in) :: holds
    character(*), intent(in) :: file
    integer, intent(in) :: line
    if (holds) return
    print '(a, i0, 3a, i0)', 'PE ', me, ' failed at ', file, ':', line
    call shmem_global_exit(1)
  end subroutine

  subroutine queries()
    character(SHMEM_MAX_NAME_LEN) :: name
    integer :: major, minor
    integer, save, target :: word
    call shmem_query_thread(level)
    CHECK(level == SHMEM_THREAD_MULTIPLE)
    call shmem_info_get_version(major, minor)
    call shmem_info_get_name(name)
    CHECK(major == 1 .and. minor == 6 .and. name == SHMEM_VENDOR_STRING)
    CHECK(shmem_pe_accessible(right) .and. .not. shmem_pe_accessible(n))
    CHECK(shmem_addr_accessible(word, right) .and. .not. shmem_addr_accessible(major, right))
    CHECK(c_associated(shmem_ptr(word, me), c_loc(word)))
    CHECK(c_associated(shmem_team_ptr(WORLD, word, me), c_loc(word)))
  end subroutine

  subroutine teams()
    type(shmem_team_t) :: evens, row, column, owner
    type(shmem_team_config_t) :: config, plain
    type(shmem_ctx_t) :: on_evens
    integer, save :: word
    word = me
    CHECK(shmem_team_split_strided(WORLD, 0, 2, (n + 1) / 2, shmem_team_config_t(2), SHMEM_TEAM_NUM_CONTEXTS, evens) == 0)
    CHECK((evens /= SHMEM_TEAM_INVALID) .eqv. mod(me, 2) == 0)
    if (evens /= SHMEM_TEAM_INVALID) then
      CHECK(shmem_team_my_pe(evens) == me / 2 .and. shmem_team_n_pes(evens) == (n + 1) / 2)
      CHECK(shmem_team_translate_pe(evens, me / 2, WORLD) == me)
      CHECK(shmem_team_get_config(evens, SHMEM_TEAM_NUM_CONTEXTS, config) == 0)
      CHECK(config%num_contexts == 2)
      CHECK(shmem_team_create_ctx(evens, 0, on_evens) == 0)
      CHECK(shmem_ctx_get_team(on_evens, owner) == 0)
      CHECK(owner == evens .and. on_evens /= SHMEM_CTX_DEFAULT .and. on_evens == on_evens)
      CHECK(shmem_team_sync(evens) == 0)
      call shmem_ctx_session_start(on_evens, SHMEM_CTX_SESSION_BATCH, shmem_ctx_session_config_t(), 0)
      CHECK(shmem_g(word, (n - 1) / 2, on_evens) == (n - 1) / 2 * 2)
      call shmem_ctx_session_stop(on_evens)
      call shmem_quiet(on_evens)
      call shmem_ctx_destroy(on_evens)
    end if
    call shmem_team_destroy(evens)
    CHECK(shmem_team_split_2d(WORLD, 2, plain, 0, row, plain, 0, column) == 0)
    CHECK(shmem_team_my_pe(row) == mod(me, 2) .and. shmem_team_my_pe(column) == me / 2)
  end subroutine

  subroutine heap()
    integer, pointer :: grid(:, :)
    type(c_ptr) :: block
    block = shmem_calloc(6_c_size_t, c_sizeof(me))
    call c_f_pointer(block, grid, [2, 3])
    call put_assumed_size(grid(:, 2))
    call shmem_pe_quiet([right], 1)
    call shmem_sync_all()
    block = shmem_realloc(block, 100000_c_size_t)
    call c_f_pointer(block, grid, [2, 3])
    CHECK(all([grid] == [0, 0, left, 9, 0, 0]))
    call shmem_free(block)
    CHECK(mod(transfer(shmem_align(4096_c_size_t, 8_c_size_t), 0_c_intptr_t), 4096_c_intptr_t) == 0)
    CHECK(c_associated(shmem_malloc(8_c_size_t)))
    CHECK(c_associated(shmem_malloc_with_hints(8_c_size_t, SHMEM_MALLOC_SIGNAL_REMOTE)))
  end subroutine

  subroutine put_assumed_size(dest)
    integer, intent(inout) :: dest(*)
    call shmem_put(dest, [me, 9], 2, right)
  end subroutine

#define BLANK call shmem_barrier_all(); got = ''; call shmem_barrier_all()
#define READS(text) call shmem_barrier_all(); CHECK(got == text)
  subroutine bytes()
    character(16), save :: sent = 'abcdefghijklmnop', got
    integer(int64), save :: signal = 0
    BLANK; call shmem_putmem(got, sent, 3, right); READS('abc')
    BLANK; call shmem_putmem_nbi(got, sent, 3, right); READS('abc')
    BLANK; call shmem_getmem(got, sent, 3, right); READS('abc')
    BLANK; call shmem_getmem_nbi(got, sent, 3, right); READS('abc')
    BLANK; call shmem_putmem_signal(got, sent, 3, signal, 1_int64, SHMEM_SIGNAL_ADD, right); READS('abc')
    BLANK; call shmem_putmem_signal_nbi(got, sent, 3, signal, 1_int64, SHMEM_SIGNAL_ADD, right); READS('abc')
    CHECK(signal == 2)
    call shmem_barrier_all()
    call shmemx_signal_set(signal, 40_int64, right)
    call shmem_fence()
    call shmemx_signal_add(signal, 2_int64, right, SHMEM_CTX_DEFAULT)
    CHECK(shmem_signal_wait_until(signal, SHMEM_CMP_GT, 40_int64) == 42)
    call shmem_pcontrol(1)
    BLANK; CHECK(shmem_broadcastmem(WORLD, got, sent, 3, 0) == 0); READS('abc')
    BLANK; CHECK(shmem_collectmem(WORLD, got, sent, 2) == 0); READS(repeat('ab', n))
    BLANK; CHECK(shmem_fcollectmem(WORLD, got, sent, 2) == 0); READS(repeat('ab', n))
    BLANK; CHECK(shmem_alltoallmem(WORLD, got, sent, 1) == 0); READS(repeat(sent(me + 1:me + 1), n))
    BLANK; CHECK(shmem_alltoallsmem(WORLD, got, sent, 2, 1, 1) == 0); READS(repeat(sent(me + 1:me + 1) // ' ', n))
  end subroutine

  subroutine locks()
    integer(int64), save :: lock = 0
    if (me == 0) call shmem_set_lock(lock)
    call shmem_barrier_all()
    if (me /= 0) CHECK(shmem_test_lock(lock) == 1)
    call shmem_barrier_all()
    if (me == 0) call shmem_clear_lock(lock)
  end subroutine
end program
