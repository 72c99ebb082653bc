! Each PE puts to its neighbour, and may read what it was sent only after a barrier.
! kind: race; pes: 2; needs: oshcc --check
program ring
  use shmem
  implicit none
  integer, save :: inbox = 0
  integer :: me, received

  call shmem_init()
  me = shmem_my_pe()
  call shmem_p(inbox, me, 1 - me) ! FAULT
#if !FAULTY
  call shmem_barrier_all()
#endif
  received = inbox + 1 ! FAULT
  print *, received
  call shmem_finalize()
end program
