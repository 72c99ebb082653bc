! Each PE writes to a file that it leaves open. Then PE 1 ends the job as the argument says, while
! PE 0 waits. A mistake is on the line that names it.
program endings
  implicit none
  include 'shmem.fh'
  character(20) :: how
  integer, save :: word = 0

  call get_command_argument(1, how)
  call shmem_init()
  open (10, file='pe' // achar(iachar('0') + shmem_my_pe()))
  write (10, '(a)') 'kept'
  write (*, '(a)') 'printed'
  call shmem_barrier_all()
  if (how == 'full') call fill()
  if (shmem_my_pe() == 1) call act()
  call shmem_barrier_all()

contains

  subroutine act()
    integer :: local, code
    local = 0
    if (how == 'exit') call shmem_global_exit(7)
    if (how == 'stop') stop 7
    if (how == 'pe') call shmem_integer_put(word, local, 1, 2)
    if (how == 'stack') call shmem_put4(local, word, 1, 0)
    if (how == 'count') call shmem_getmem(local, word, -1, 0)
    if (how == 'printing') print *, shmem_int4_finc(word, 2)
    if (how == 'unheld') call shmem_clear_lock(word)
    if (how == 'free') call shpdeallc(loc(word), code, 1)
  end subroutine

  subroutine fill()
    integer :: code
    integer(8) :: address
    call shpalloc(address, 2**28, code, 0)
    if (code /= -2) error stop 'the heap was not full'
    if (how == 'full') call shpalloc(address, 2**28, code, 1)
  end subroutine
end program
