! Operations on whole arrays race with a put, unless there is an argument.
program arrays
  use shmem
  implicit none
  integer, save :: cells(64, 4) = 0
  integer :: ones(256)

  call shmem_init()
  ones = 1
  if (shmem_my_pe() == 1) call shmem_put(cells, ones, 256, 0)
  if (command_argument_count() > 0) call shmem_barrier_all()
  if (shmem_my_pe() == 0) then
    cells(:, 1) = 0 ! RACE
    cells(:, 2) = ones(1:64) ! RACE
    cells(1:64:2, 3) = 5 ! RACE
    ones(1) = sum(cells(:, 4)) ! RACE
    print '(i0)', ones(1)
  end if
  call shmem_finalize()
end program
