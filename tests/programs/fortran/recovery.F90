! Survives the death of PE 1, in the way that the argument names.
#define CHECK(holds) call check(holds, __LINE__)

module state
  use, intrinsic :: iso_c_binding
  use shmem
  implicit none
  type tally
    integer :: step = 0
    real(8) :: sums(2) = 0
  end type
  type(tally) :: progress
  character(5) :: word = 'start'
  integer(8), allocatable :: history(:, :)
  integer :: mine, total, attempts = 0, cleanups = 0
  integer, volatile :: heard = -1
  character(8) :: how

contains

  subroutine check(holds, line)
    logical, intent(in) :: holds
    integer, intent(in) :: line
    if (holds) return
    print '(a, i0)', 'failed on line ', line
    call shmem_global_exit(1)
  end subroutine

  subroutine die_once()
    if (shmem_my_pe() == 1 .and. shmemx_pe_my_incarnation() == 1) call kill(getpid(), 9)
  end subroutine

  subroutine handler(pes)
    integer, intent(in) :: pes(:)
    heard = 10 * size(pes) + pes(1)
    if (how == 'abort') call shmemx_crash_handler_abort(42)
    if (how == 'blank') then
      call shmemx_crash_handler_report(7)
    else
      call shmemx_crash_handler_break(7)
    end if
  end subroutine

  integer function sum_over_pes(value)
    integer, intent(in) :: value
    mine = value
    total = -1
    if (shmem_sum_reduce(SHMEM_TEAM_WORLD, total, mine, 1) /= 0) total = -1
    sum_over_pes = total
  end function

  subroutine repair()
    integer :: before
    before = shmem_my_pe()
    call shmem_barrier_all()
    if (shmemx_pe_my_incarnation() == 1) then
      call die_once()
      if (how /= 'blank') call shmem_barrier_all()
      do while (shmemx_error == 0)
      end do
      CHECK(shmemx_ft_barrier_all() == 1)
      CHECK(heard == 11 .and. shmemx_error == 7)
      CHECK(shmemx_pe_crashed(1) .and. .not. shmemx_pe_crashed(0))
    end if
    select case (how)
    case ('shrink')
      CHECK(shmemx_ftshrink() == 0)
      CHECK(shmem_n_pes() == 2 .and. shmem_my_pe() == before / 2)
    case ('blank')
      CHECK(shmemx_ftblank() == 0)
      CHECK(shmem_n_pes() == 3 .and. shmem_my_pe() == before)
    case default
      CHECK(shmemx_ftreplace() == 0)
    end select
    CHECK(shmemx_error == 0)
    CHECK(sum_over_pes(shmemx_pe_my_incarnation()) == merge(4, 2, how == 'replace'))
  end subroutine

  subroutine tidy()
    cleanups = cleanups + 1
  end subroutine

  recursive subroutine iterate()
    attempts = attempts + 1
    call shmemx_cleanup_push(tidy)
    call shmemx_cleanup_push(tidy)
    call shmemx_cleanup_pop(.false.)
    do while (progress%step < 6)
      progress%step = progress%step + 1
      history(:, progress%step) = history(:, progress%step) + progress%step
      progress%sums = progress%sums + sum_over_pes(progress%step)
      if (progress%step == 2) word = 'going'
      if (progress%step == 4) call die_once()
      if (mod(progress%step, 3) == 0) CHECK(shmemx_checkpoint() == 0)
    end do
    call shmemx_cleanup_pop(.true.)
  end subroutine

  subroutine resilient()
    allocate(history(2, 6), source=0_8)
    CHECK(shmemx_protect('progress', progress) == 0)
    CHECK(shmemx_protect('word', word) == 0)
    CHECK(shmemx_protect('history   ', history) == 0)
    CHECK(shmemx_run_resilient(iterate) == 0)
    CHECK(attempts == merge(1, 2, shmem_my_pe() == 1))
    CHECK(cleanups == attempts)
    history = -1
    word = 'spoilt'(:5)
    progress = tally()
    CHECK(shmemx_rollback() == 0)
    CHECK(all(progress%sums == 63) .and. word == 'going')
    CHECK(all(history == spread([1, 2, 3, 4, 5, 6], 1, 2)))
  end subroutine
end module

program recovery
  use state
  implicit none
  call get_command_argument(1, how)
  if (how /= 'rerun') call shmemx_register_crash_handler(handler)
  if (how == 'removed') call shmemx_register_crash_handler()
  call shmem_init()
  if (how == 'rerun') then
    call resilient()
  else
    call repair()
  end if
  print '(a)', 'survived'
  call shmem_finalize()
end program
