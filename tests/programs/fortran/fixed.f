C     Fixed form, with the names and habits of the 1990s.
      PROGRAM FIXED
      IMPLICIT NONE
      INCLUDE 'mpp/shmem.fh'
      INTEGER TOKEN, PSYNC(SHMEM_BARRIER_SYNC_SIZE)
      COMMON /RING/ TOKEN, PSYNC
      CALL START_PES(0)
      CALL SHMEM_INTEGER_PUT(TOKEN, MY_PE(), 1,
     &                       MOD(MY_PE() + 1, NUM_PES()))
      CALL SHMEM_BARRIER(0, 0, NUM_PES(), PSYNC)
      WRITE (*, '(I1, 1X, I1)') MY_PE(), TOKEN
      END

      BLOCK DATA
      INCLUDE 'farside/constants.fh'
      INTEGER TOKEN, PSYNC(SHMEM_BARRIER_SYNC_SIZE)
      COMMON /RING/ TOKEN, PSYNC
      DATA PSYNC /SHMEM_BARRIER_SYNC_SIZE * SHMEM_SYNC_VALUE/
      END
